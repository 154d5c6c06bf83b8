// The message box's buttons and keys. Its text is cleared only once the server has accepted it.

import { post } from "./api.js";
import * as completions from "./completions.js";
import { follow } from "./conversation.js";
import { copyText } from "./copy.js";
import { complain, part, setText } from "./dom.js";
import { write } from "./draft.js";
import { recall, remember } from "./history.js";
import { searchHistory } from "./history-search.js";
import { cycleMode } from "./mode.js";
import { submit, takeBackLast } from "./outbox.js";
import { attached, changePictures } from "./pictures.js";
import { keep } from "./storage.js";
import { focusMessage, isTouchScreen } from "./touch.js";

const message = part("message", HTMLTextAreaElement);
const box = part("box", HTMLElement);
const remark = part("remark", HTMLElement);
const stop = part("stop", HTMLButtonElement);
const queueButton = part("queue-message", HTMLButtonElement);
const sendButton = part("send", HTMLButtonElement);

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
  const canSteer = update.work?.can_be_steered === true && !update.ask;
  const focus = document.activeElement;
  if ((!update.work && focus === stop) || (!canSteer && focus === queueButton)) focusMessage();
  [stop.hidden, queueButton.hidden] = [!update.work, !canSteer];
  setText(sendButton, canSteer ? "Steer" : "Send");
  message.placeholder = update.placeholder ?? placeholder(update.work);
}

export function showNoWork() {
  queueButton.hidden = true;
  setText(sendButton, "Send");
  message.placeholder = placeholder(null);
}

/** @param {Work | null} work */
function placeholder(work) {
  if (!work) return "Message, /command or @file";
  return work.can_be_steered ? "Steer this turn, or queue for after it" : "Type to queue a message";
}

function noteAsk() {
  if (message.value !== "") return;
  draftAsk = ask;
  keep("ask", `${ask}`);
}

/** @param {boolean} waits Whether a message during a turn is queued for after it. */
async function send(waits) {
  const [text, answered] = [message.value, draftAsk];
  const pictures = await attached();
  if (!text.trim() && pictures.length === 0) return;
  const sent = await submit({ text, pictures, ask: answered, waits });
  complain("");
  const start = sent.type === "needs_argument" ? sent.value : "";
  // More may have been typed meanwhile.
  if (message.value.startsWith(text)) write(start + message.value.slice(text.length));
  if (start) return;
  remember(text);
  box.classList.remove("tall");
  if (sent.type === "attach") return changePictures((all) => [...all, sent.value]);
  changePictures((all) => all.filter((it) => !pictures.includes(it)));
  follow();
  if (sent.type !== "copy") return;
  await copyText(sent.value);
  setText(remark, "Copied the last reply.");
}

/** @param {boolean} waits */
function sendInOrder(waits) {
  sending = sending.then(() => send(waits)).catch(complain);
  focusMessage();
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
function pressShortcut({ key, shiftKey, altKey, ctrlKey }) {
  // While a question is open, Shift+Tab keeps its usual job and leads to the choices above the box.
  if (key === "Tab" && shiftKey && ask === 0) cycleMode();
  else if (key === "Enter" && altKey) sendInOrder(true);
  else if (!ctrlKey || shiftKey || altKey) return false;
  else if (key === "r") searchHistory();
  else if (key === "g") box.classList.toggle("tall");
  else return false;
  return true;
}

/**
 * @param {KeyboardEvent} event
 * @returns {boolean} Whether the key was used.
 */
function press({ key, shiftKey, altKey, ctrlKey, metaKey }) {
  // An on-screen keyboard has no Shift+Enter, so its Enter starts a line, and the button sends. The
  // tall box is for long texts, and works alike.
  const isMultiline = isTouchScreen() || box.classList.contains("tall");
  const startsLine = isMultiline && !ctrlKey && !metaKey && !completions.hasSelection();
  if (shiftKey || altKey || (key === "Enter" && startsLine)) return false;
  if (key === "Enter") enter();
  else if (key === "ArrowUp" && message.value === "" && takeBackLast()) return true;
  else if (!completions.isOpen())
    return key === "ArrowUp" ? recall(1) : key === "ArrowDown" && recall(-1);
  else if (key === "ArrowUp" || key === "ArrowDown") completions.step(key === "ArrowUp" ? -1 : 1);
  else if (key === "Tab") completions.refresh().then(() => completions.accept(0));
  else if (key === "Escape") completions.close();
  else return false;
  return true;
}

message.addEventListener("input", noteAsk);
message.addEventListener("input", () => setText(remark, ""));
message.addEventListener(
  "keydown",
  (event) => !event.isComposing && (pressShortcut(event) || press(event)) && event.preventDefault(),
);
message.form?.addEventListener("submit", (event) => {
  event.preventDefault();
  sendInOrder(false);
});
// If these took the focus, an on-screen keyboard would close, and move them under the finger.
for (const it of [sendButton, queueButton])
  it.addEventListener("mousedown", (event) => event.preventDefault());
queueButton.addEventListener("click", () => sendInOrder(true));
stop.addEventListener("click", cancel);
document.addEventListener("keydown", (event) => {
  const isTaken =
    event.defaultPrevented ||
    event.isComposing ||
    event.target instanceof HTMLInputElement ||
    document.querySelector("dialog[open], .has-sidebar");
  if (event.key !== "Escape" || isTaken) return;
  if (box.classList.contains("tall")) box.classList.remove("tall");
  else if (!stop.hidden) cancel();
});
focusMessage();
