// The message box. Its text is cleared only once the server has accepted the message.

import { get, limits, post } from "./api.js";
import * as completions from "./completions.js";
import { follow } from "./conversation.js";
import { complain, fill, make, part, setText } from "./dom.js";
import { attached, changePictures, keep } from "./pictures.js";

/** If a tab has not collected its unsent messages within this time, it is assumed closed. */
const ORPHAN_MS = 3000;

const message = part("message", HTMLTextAreaElement);
const stop = part("stop", HTMLButtonElement);

/** An id that distinguishes this tab's messages from those of other tabs. */
const tab = sessionStorage.getItem("tab") ?? crypto.randomUUID();
sessionStorage.setItem("tab", tab);

/** The id of the open question, or 0 if there is none. */
let ask = 0;
/** The question that was open when the draft was begun. An older draft does not answer it. */
let draftAsk = Number(sessionStorage.getItem("ask"));
/** @type {number | undefined} */
let orphanTimer;
/** Serialises sends, so that a second Enter sees the box as the first one left it. */
let sending = Promise.resolve();
/** The sent messages, oldest first. @type {string[]} */
const earlier = [];
/** How far back in the history the box's message is, or 0 for a draft. */
let stepsBack = 0;

/** @param {Update} update */
export function showComposer(update) {
  ask = update.ask?.id ?? 0;
  noteAsk();
  if (!update.activity && document.activeElement === stop) message.focus();
  stop.hidden = !update.activity;
  fill(
    part("queue", HTMLElement),
    update.queue.map((text) => make("li", "", `Queued: ${text}`)),
  );
  setText(part("figures", HTMLElement), update.figures.join(" · "));
  message.placeholder = placeholder(update);
  clearTimeout(orphanTimer);
  if (update.unsent.includes(tab)) takeUnsent(tab);
  else if (update.unsent.length > 0) orphanTimer = setTimeout(takeUnsent, ORPHAN_MS, null);
}

export async function loadHistory() {
  earlier.unshift(...(await get("history")));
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

/** @param {string | null} sender A tab's id, or null to take the messages of every tab. */
async function takeUnsent(sender) {
  /** @type {Message[]} */
  const unsent = (await post("unsent", sender).catch(complain)) ?? [];
  if (unsent.length === 0) return;
  write([...unsent.map((it) => it.text), message.value].filter(Boolean).join("\n"));
  changePictures((all) => [...unsent.flatMap((it) => it.pictures), ...all]);
  completions.close();
}

async function send() {
  const [text, answered] = [message.value, draftAsk];
  const pictures = await attached();
  if (!text.trim() && pictures.length === 0) return;
  /** @type {string} */
  const start = await post("send", { text, pictures, ask: answered, sender: tab });
  complain("");
  // More may have been typed meanwhile.
  if (message.value.startsWith(text)) write(start + message.value.slice(text.length));
  if (start) return;
  changePictures((all) => all.filter((it) => !pictures.includes(it)));
  if (earlier.at(-1) !== text.trimEnd()) earlier.push(text.trimEnd());
  follow();
}

/** @param {string} text */
function write(text) {
  message.value = text;
  message.dispatchEvent(new Event("input"));
}

/**
 * Steps through the history, but only if the box is empty or holds an unedited recalled message.
 * @param {1 | -1} way
 */
function recall(way) {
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
function press({ key, shiftKey, altKey }) {
  if (shiftKey || altKey) return false;
  if (key === "Enter") enter();
  else if (!completions.isOpen())
    return key === "ArrowUp" ? recall(1) : key === "ArrowDown" && recall(-1);
  else if (key === "ArrowUp" || key === "ArrowDown") completions.step(key === "ArrowUp" ? -1 : 1);
  else if (key === "Tab") completions.refresh().then(() => completions.accept(0));
  else if (key === "Escape") completions.close();
  else return false;
  return true;
}

message.value = sessionStorage.getItem("draft") ?? "";
message.addEventListener("input", () => {
  keep("draft", message.value);
  noteAsk();
  if (CSS.supports("field-sizing", "content")) return;
  message.style.height = "auto";
  message.style.height = `${message.scrollHeight}px`;
});
message.addEventListener(
  "keydown",
  (event) => !event.isComposing && press(event) && event.preventDefault(),
);
message.addEventListener("paste", (event) => {
  const { size } = new Blob([message.value, event.clipboardData?.getData("text/plain") ?? ""]);
  if (size <= limits.messageBytes) return;
  event.preventDefault();
  const cause = `${(size / 1e6).toFixed(1)} MB of text is more than the ${limits.messageBytes >> 20} MiB that a message may have`;
  complain(`Nothing was pasted: ${cause}\nSave it in the project, and name the file.`);
});
message.form?.addEventListener("submit", (event) => {
  event.preventDefault();
  sending = sending.then(send).catch(complain);
  message.focus();
});
stop.addEventListener("click", cancel);
document.addEventListener("keydown", (event) => {
  const isTaken =
    event.defaultPrevented ||
    event.isComposing ||
    document.querySelector("dialog[open], .has-sidebar");
  if (event.key === "Escape" && !isTaken && !stop.hidden) cancel();
});
