// The sidebar, which starts a new chat or resumes a past one.

import { get } from "./api.js";
import { complain, fill, part, row } from "./dom.js";
import { leaveFor } from "./leave.js";
import { focusMessage } from "./touch.js";

const list = part("sessions", HTMLElement);
const toggle = part("toggle-sidebar", HTMLButtonElement);

/** The state for which the list was last fetched. */
let shownFor = "";

/** @param {Update} update */
export function showSessions({ session, epoch, activity, items }) {
  const state = JSON.stringify([session, epoch, activity === null]);
  if (state === shownFor && !items.some(([, entry]) => entry.type === "user")) return;
  shownFor = state;
  get("sessions").then(
    (/** @type {Session[]} */ sessions) => state === shownFor && draw(sessions, session),
    // Keep the old list on failure. The conversation shows the cause.
    () => {},
  );
}

/**
 * @param {Session[]} sessions
 * @param {string | null} current
 */
function draw(sessions, current) {
  const focused = [...list.children].findIndex((it) => it.contains(document.activeElement));
  const rows = sessions.map(({ id, title, detail }) =>
    Object.assign(
      row(title || id, detail, () => open(id === current ? "" : `/resume ${id}`)),
      { ariaCurrent: `${id === current}` },
    ),
  );
  fill(list, rows);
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
