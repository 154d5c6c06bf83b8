// The sidebar, which starts a new chat, or finds and resumes a past one.

import { get } from "./api.js";
import { complain, fill, make, part, row, setText } from "./dom.js";
import { leaveFor } from "./leave.js";
import { focusMessage } from "./touch.js";

/** A search reads every log, so it waits for a pause in the typing. */
const TYPING_PAUSE_MS = 200;

const query = part("session-query", HTMLInputElement);
const list = part("sessions", HTMLElement);
const toggle = part("toggle-sidebar", HTMLButtonElement);

/** The state for which the list was last fetched. */
let shownFor = "";
/** @type {string | null} */
let openSession = null;
let listedIds = "";
/** Counts the requests for the list, so that a slow answer cannot replace a newer one. */
let requests = 0;
/** @type {number | undefined} */
let typingTimer;

/** @param {Update} update */
export function showSessions({ session, name, epoch, work, items }) {
  const state = JSON.stringify([session, name, epoch, work === null]);
  if (state === shownFor && !items.some(([, entry]) => entry.type === "user")) return;
  [shownFor, openSession] = [state, session];
  refresh();
}

function refresh() {
  requests += 1;
  const request = requests;
  get("sessions", { words: query.value }).then(
    (/** @type {Session[]} */ sessions) => request === requests && draw(sessions),
    // Keep the old list on failure. The conversation shows the cause.
    () => {},
  );
}

/** @param {Session[]} sessions */
function draw(sessions) {
  const ids = sessions.map((it) => it.id).join();
  // The rows are kept if possible, since a click on one that is replaced meanwhile is lost.
  if (ids !== listedIds || !ids) makeRows(sessions);
  listedIds = ids;
  sessions.forEach(({ id, title, detail }, at) => {
    const item = list.children[at];
    if (!item) return;
    item.ariaCurrent = `${id === openSession}`;
    const [name, about] = item.querySelectorAll("button > *");
    if (name instanceof HTMLElement) setText(name, title || id);
    if (about instanceof HTMLElement) setText(about, detail);
  });
}

/** @param {Session[]} sessions */
function makeRows(sessions) {
  const focused = [...list.children].findIndex((it) => it.contains(document.activeElement));
  const rows = sessions.map(({ id, title, detail }) =>
    row(title || id, detail, () => open(id === openSession ? "" : `/resume ${id}`)),
  );
  const hasNoMatch = rows.length === 0 && query.value.trim() !== "";
  fill(list, [...rows, hasNoMatch && make("li", "note", "No conversation has those words.")]);
  rows[focused]?.querySelector("button")?.focus();
}

/** @param {string} text A command, or "" to stay. */
async function open(text) {
  if (text && (await leaveFor(text).catch(complain)) === false) return;
  setOpen(false);
  focusMessage();
}

/** @param {boolean} isOpen Whether the sidebar covers the conversation on a narrow screen. */
function setOpen(isOpen) {
  toggle.ariaExpanded = `${document.body.classList.toggle("has-sidebar", isOpen)}`;
  if (isOpen) part("new-chat", HTMLElement).focus();
}

query.addEventListener("input", () => {
  clearTimeout(typingTimer);
  typingTimer = setTimeout(refresh, TYPING_PAUSE_MS);
});
part("new-chat", HTMLButtonElement).addEventListener("click", () => open("/new"));
part("show-setup", HTMLElement).addEventListener("click", () => setOpen(false));
toggle.addEventListener("click", () => setOpen(toggle.ariaExpanded !== "true"));
part("scrim", HTMLElement).addEventListener("click", () => setOpen(false));
document.addEventListener("keydown", (event) => {
  const isOnTop = toggle.ariaExpanded === "true" && !document.querySelector("dialog[open]");
  if (event.key !== "Escape" || !isOnTop) return;
  event.preventDefault();
  setOpen(false);
  toggle.focus();
});
