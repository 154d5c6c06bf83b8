// The sidebar, which starts a new chat or resumes a past one.

import { command, get } from "./api.js";
import { complain, fill, part, row } from "./dom.js";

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
      row(title || id, detail, () => leaveFor(id === current ? "" : `/resume ${id}`)),
      { ariaCurrent: `${id === current}` },
    ),
  );
  fill(list, rows);
  rows[focused]?.querySelector("button")?.focus();
}

/** @param {string} text A command, or "" to stay. */
function leaveFor(text) {
  const isBusy = !part("stop", HTMLElement).hidden;
  if (text && isBusy && !confirm("Stop the running turn, and leave this conversation?")) return;
  setOpen(false);
  part("message", HTMLElement).focus();
  if (text) command(text).catch(complain);
}

/** @param {boolean} isOpen Whether the sidebar covers the conversation on a narrow screen. */
function setOpen(isOpen) {
  toggle.ariaExpanded = `${document.body.classList.toggle("has-sidebar", isOpen)}`;
  if (isOpen) part("new-chat", HTMLElement).focus();
}

part("new-chat", HTMLButtonElement).addEventListener("click", () => leaveFor("/new"));
toggle.addEventListener("click", () => setOpen(toggle.ariaExpanded !== "true"));
part("scroller", HTMLElement).addEventListener("click", () => setOpen(false));
document.addEventListener("keydown", (event) => {
  const isOnTop = toggle.ariaExpanded === "true" && !document.querySelector("dialog[open]");
  if (event.key !== "Escape" || !isOnTop) return;
  event.preventDefault();
  setOpen(false);
  toggle.focus();
});
