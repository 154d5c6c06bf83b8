// The messages that wait in the server's queue. This tab keeps a copy of its own, so that they come
// back into the message box however the server ends.

import { post, tab } from "./api.js";
import * as completions from "./completions.js";
import { copyButton } from "./copy.js";
import { button, complain, fill, make, part } from "./dom.js";
import { write } from "./draft.js";
import { changePictures } from "./pictures.js";
import { isBusy } from "./status.js";
import { keep } from "./storage.js";

/** If a tab has not collected its unsent messages within this time, it is assumed closed. */
const ORPHAN_MS = 3000;

const queue = part("queue", HTMLElement);

/** @type {(Message & {sender: string})[]} */
let copies = JSON.parse(sessionStorage.getItem("outbox") ?? "[]");
/** @type {number | undefined} */
let orphanTimer;
/** The `sender` of the latest message, until an update is sure to be newer than that message. */
let latest = "";
/** Settles when the server has answered the latest message. @type {Promise<unknown>} */
let answered = Promise.resolve();
/** What the list shows, so that an update does not replace a button while it is being pressed. */
let shown = "";

/**
 * @param {Message & {ask: number, waits: boolean}} message
 * @returns {Promise<Sent>}
 */
export async function submit(message) {
  const sender = `${tab} ${crypto.randomUUID()}`;
  const forget = () => setCopies(copies.filter((it) => it.sender !== sender));
  latest = sender;
  if (isBusy()) setCopies([...copies, { ...message, sender }]);
  const sending = post("send", { ...message, sender });
  answered = sending.catch(() => {});
  const sent = await sending.catch((problem) => {
    forget();
    throw problem;
  });
  if (sent.type !== "accepted") forget();
  return sent;
}

/** @returns {boolean} Whether there is a queued message, which now comes back into the box. */
export function takeBackLast() {
  if (!queue.firstChild) return false;
  post("take-back").then(putBack, complain);
  return true;
}

/** @param {Update} update */
export function showOutbox({ queue: queued, waiting, unsent, work, is_closed }) {
  if (waiting.includes(latest) || work === null || is_closed) latest = "";
  const left = copies.filter((it) => waiting.includes(it.sender) || it.sender === latest);
  if (left.length < copies.length) setCopies(left);
  showQueue(queued);

  clearTimeout(orphanTimer);
  if (is_closed) return;
  const own = unsent.filter((sender) => sender.startsWith(tab));
  if (own.length > 0) takeUnsent(own);
  else if (unsent.length > 0) orphanTimer = setTimeout(takeUnsent, ORPHAN_MS, unsent);
}

/** Offers the copies while the server is out of reach, and so may or may not still send them. */
export function showCopies() {
  if (queue.querySelector(".copy")) return;
  const rows = copies.map(({ text }) => {
    const row = line({ label: "Queued", text });
    row.append(copyButton(() => text));
    return row;
  });
  fill(queue, rows);
  shown = "";
}

/** Puts the copies back in the message box, once the server that had them is gone. */
export function takeBackCopies() {
  putBack(copies);
  setCopies([]);
  showQueue([]);
}

/** @param {Queued[]} queued */
function showQueue(queued) {
  if (JSON.stringify(queued) === shown) return;
  shown = JSON.stringify(queued);
  const rows = queued.map(line);
  const edit = () => takeBackLast() && part("message", HTMLElement).focus();
  rows.at(-1)?.append(button("quiet", edit, "Edit"));
  fill(queue, rows);
}

/** @param {Queued} queued */
function line({ label, text }) {
  return make("li", "line", make("span", "", `${label}: ${text}`));
}

/** @param {typeof copies} next */
function setCopies(next) {
  copies = next;
  keep("outbox", JSON.stringify(copies));
}

/** @param {string[]} senders */
async function takeUnsent(senders) {
  // The box must first be cleared of the command that gives these back, such as /rewind.
  await answered;
  putBack((await post("unsent", senders).catch(complain)) ?? []);
}

/** @param {Message[]} messages */
function putBack(messages) {
  if (messages.length === 0) return;
  const draft = part("message", HTMLTextAreaElement).value;
  write([...messages.map((it) => it.text), draft].filter(Boolean).join("\n"));
  changePictures((all) => [...messages.flatMap((it) => it.pictures), ...all]);
  completions.close();
}
