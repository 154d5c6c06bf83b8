// The chat's state around the conversation: the header, what the agent is doing, the status line,
// and the banner about the connection.

import { part, setText } from "./dom.js";
import { showTime } from "./timers.js";

const activity = part("activity", HTMLElement);

let isWorking = false;

/** Whether the agent is at work, so that leaving the conversation would cancel that. */
export function isBusy() {
  return isWorking;
}

/** @param {Update} update */
export function showStatus(update) {
  isWorking = update.work !== null;
  setText(part("folder", HTMLElement), update.folder);
  setText(part("model", HTMLElement), update.model);
  setText(part("figures", HTMLElement), update.figures.join(" · "));
  const waiting = ["Waiting for you", update.buried_question].filter(Boolean).join(": ");
  setText(activity, update.ask ? waiting : (update.work?.activity ?? ""));
  activity.classList.toggle("busy", !update.ask);
  showTime(update.ask ? null : update.work);
}

/** @param {string} trouble The message to show, or "" to hide the banner. */
export function showConnection(trouble) {
  const banner = part("connection", HTMLElement);
  setText(banner, trouble);
  banner.hidden = !trouble;
  document.body.classList.toggle("disconnected", !banner.hidden);
  if (!trouble) return;
  isWorking = false;
  setText(activity, "");
  showTime(null);
}
