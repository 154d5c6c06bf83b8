// The message box's buttons and keys. Its text is cleared only once the server has accepted it.

import { post } from "./api.js";
import * as completions from "./completions.js";
import { follow } from "./conversation.js";
import { complain, part } from "./dom.js";
import { write } from "./draft.js";
import { recall, remember } from "./history.js";
import { submit } from "./outbox.js";
import { attached, changePictures } from "./pictures.js";
import { keep } from "./storage.js";
import { focusMessage, isTouchScreen } from "./touch.js";

const message = part("message", HTMLTextAreaElement);
const stop = part("stop", HTMLButtonElement);

/** The id of the open question, or 0 if there is none. */
let ask = 0;
/** The question that was open when the draft was begun. An older draft does not answer it. */
let draftAsk = Number(sessionStorage.getItem("ask"));
/** Serialises sends, so that a second Enter sees the box as the first one left it. */
let sending = Promise.resolve();

/** @param {Update} update */
export function showComposer(update) {
  ask = update.ask?.id ?? 0;
  noteAsk();
  if (!update.activity && document.activeElement === stop) focusMessage();
  stop.hidden = !update.activity;
  message.placeholder = placeholder(update);
}

/** @param {Update} update */
function placeholder({ ask, activity }) {
  if (ask) return ask.takes_text ? "Your answer" : "Choose above, or type its number";
  return activity ? "Type to queue a message" : "Message, /command or @file";
}

function noteAsk() {
  if (message.value !== "") return;
  draftAsk = ask;
  keep("ask", `${ask}`);
}

async function send() {
  const [text, answered] = [message.value, draftAsk];
  const pictures = await attached();
  if (!text.trim() && pictures.length === 0) return;
  const start = await submit({ text, pictures, ask: answered });
  complain("");
  // More may have been typed meanwhile.
  if (message.value.startsWith(text)) write(start + message.value.slice(text.length));
  if (start) return;
  changePictures((all) => all.filter((it) => !pictures.includes(it)));
  remember(text);
  follow();
}

async function enter() {
  if (completions.isOutdated()) await completions.refresh();
  if (completions.accept(null) !== "word") message.form?.requestSubmit();
}

function cancel() {
  post("cancel").catch(complain);
}

/**
 * @param {KeyboardEvent} event
 * @returns {boolean} Whether the key was used.
 */
function press({ key, shiftKey, altKey, ctrlKey, metaKey }) {
  // An on-screen keyboard has no Shift+Enter, so its Enter starts a line, and the button sends.
  const startsLine = isTouchScreen() && !ctrlKey && !metaKey && !completions.hasSelection();
  if (shiftKey || altKey || (key === "Enter" && startsLine)) return false;
  if (key === "Enter") enter();
  else if (!completions.isOpen())
    return key === "ArrowUp" ? recall(1) : key === "ArrowDown" && recall(-1);
  else if (key === "ArrowUp" || key === "ArrowDown") completions.step(key === "ArrowUp" ? -1 : 1);
  else if (key === "Tab") completions.refresh().then(() => completions.accept(0));
  else if (key === "Escape") completions.close();
  else return false;
  return true;
}

message.addEventListener("input", noteAsk);
message.addEventListener(
  "keydown",
  (event) => !event.isComposing && press(event) && event.preventDefault(),
);
message.form?.addEventListener("submit", (event) => {
  event.preventDefault();
  sending = sending.then(send).catch(complain);
  focusMessage();
});
// If Send took the focus, an on-screen keyboard would close, and move the button under the finger.
part("send", HTMLElement).addEventListener("mousedown", (event) => event.preventDefault());
stop.addEventListener("click", cancel);
document.addEventListener("keydown", (event) => {
  const isTaken =
    event.defaultPrevented ||
    event.isComposing ||
    document.querySelector("dialog[open], .has-sidebar");
  if (event.key === "Escape" && !isTaken && !stop.hidden) cancel();
});
focusMessage();
