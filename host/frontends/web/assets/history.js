// The earlier messages, which the arrow keys bring back into the message box.

import { get } from "./api.js";
import * as completions from "./completions.js";
import { part } from "./dom.js";
import { write } from "./draft.js";
import { keep } from "./storage.js";

const message = part("message", HTMLTextAreaElement);

/** The drafts that a search has replaced. The server never got them. @type {string[]} */
const drafts = JSON.parse(sessionStorage.getItem("drafts") ?? "[]");
/** Those and the sent messages, oldest first. */
const earlier = [...drafts];
/** How far back in the history the box's message is, or 0 for a draft. */
let stepsBack = 0;

export async function loadHistory() {
  earlier.unshift(...(await get("history")));
}

/** Returns each earlier message once. */
export function latestFirst() {
  return [...new Set(earlier.toReversed())];
}

/** @param {string} text */
export function remember(text) {
  if (text.trim() && earlier.at(-1) !== text.trimEnd()) earlier.push(text.trimEnd());
}

/** @param {string} text */
export function rememberDraft(text) {
  remember(text);
  drafts.push(text.trimEnd());
  keep("drafts", JSON.stringify(drafts));
}

/**
 * Steps through the history, but only if the box is empty or holds an unedited recalled message.
 * @param {1 | -1} way
 */
export function recall(way) {
  const from = message.value === "" ? 0 : stepsBack;
  const isUntouched = message.value === (from ? earlier.at(-from) : "");
  const beyond =
    way > 0
      ? message.value.slice(0, message.selectionStart)
      : message.value.slice(message.selectionEnd);
  if (!isUntouched || beyond.includes("\n") || from + way < 0 || from + way > earlier.length)
    return false;
  stepsBack = from + way;
  write((stepsBack && earlier.at(-stepsBack)) || "");
  completions.close();
  return true;
}
