// The dialog that Ctrl+R opens, to search the earlier messages.

import * as completions from "./completions.js";
import { openDialog, stepWithArrows } from "./dialogs.js";
import { fill, part, row, setText } from "./dom.js";
import { write } from "./draft.js";
import { latestFirst, rememberDraft } from "./history.js";

const MOST_LISTED = 100;
const LABEL_CHARS = 200;

const dialog = part("history", HTMLDialogElement);
const query = part("history-query", HTMLInputElement);
const list = part("history-list", HTMLElement);
const message = part("message", HTMLTextAreaElement);

export function searchHistory() {
  query.value = "";
  showMatches();
  openDialog(dialog, query);
}

function showMatches() {
  const words = query.value.toLowerCase().split(/\s+/);
  const hasWords = (/** @type {string} */ text) => words.every((it) => text.includes(it));
  const matches = latestFirst().filter((text) => hasWords(text.toLowerCase()));
  const label = (/** @type {string} */ text) => text.slice(0, LABEL_CHARS).replace(/\s+/g, " ");
  const rows = matches.slice(0, MOST_LISTED).map((text) => row(label(text), "", () => use(text)));
  fill(list, rows);
}

/** @param {string} text */
function use(text) {
  const draft = message.value;
  dialog.close();
  write(text);
  if (draft.trim()) {
    rememberDraft(draft);
    setText(part("remark", HTMLElement), "What you had typed is in the history now (Ctrl+R).");
  }
  message.focus();
  completions.close();
}

query.addEventListener("input", showMatches);
query.form?.addEventListener("submit", (event) => {
  event.preventDefault();
  list.querySelector("button")?.click();
});
stepWithArrows(dialog);
