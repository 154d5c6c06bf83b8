// Shows the latest few hundred entries of the conversation, and earlier ones on request.

import { get, post } from "./api.js";
import { button, complain, fill, part, patch } from "./dom.js";
import { draw } from "./entries.js";
import { focusMessage } from "./touch.js";

const MOST_KEPT = 400;
/** How long new choices stay disabled, which is longer than a double click. */
const READING_MS = 600;
const NEAR_END_PIXELS = 40;

const scroller = part("scroller", HTMLElement);
const entries = part("entries", HTMLElement);
const earlier = part("earlier", HTMLButtonElement);
const choices = part("choices", HTMLElement);

let epoch = -1;
/** The index of the first entry that is shown. */
let first = 0;
let isFollowing = true;
let lastTop = 0;
/** @type {number | undefined} */
let askShown;

/** @param {Update} update */
export function showConversation(update) {
  if (update.first !== null) {
    [epoch, first, isFollowing] = [update.epoch, update.first, true];
    entries.replaceChildren();
  }
  for (const [at, entry] of update.items) if (at >= first) place(at, entry);
  for (; isFollowing && entries.children.length > MOST_KEPT; first += 1) {
    entries.firstElementChild?.remove();
  }
  earlier.hidden = first === 0;
  part("greeting", HTMLElement).hidden = update.session !== null;
  if (update.ask?.id !== askShown) showChoices(update.ask);
  if (isFollowing) follow();
}

export function follow() {
  isFollowing = true;
  scroller.scrollTop = scroller.scrollHeight;
  lastTop = scroller.scrollTop;
}

/**
 * @param {number} at
 * @param {Entry} entry
 */
function place(at, entry) {
  const [old, element] = [entries.children[at - first], draw(entry)];
  if (!old) return entries.append(element);
  old.className = element.className;
  patch(old, element);
}

/**
 * Shows a question's choices. The buttons take no focus and start disabled, so that a stray key or
 * click cannot grant a permission.
 * @param {Ask | null} ask
 */
function showChoices(ask) {
  askShown = ask?.id;
  if (choices.contains(document.activeElement)) focusMessage();
  const choose = (/** @type {number} */ choice) =>
    post("choose", { ask: ask?.id, choice }).catch(complain);
  const buttons = (ask?.choices ?? []).map((text, at) =>
    button("", () => choose(at), `${at + 1}. ${text}`),
  );
  const setDisabled = (/** @type {boolean} */ disabled) =>
    buttons.map((it) => Object.assign(it, { disabled }));
  fill(choices, setDisabled(true));
  setTimeout(setDisabled, READING_MS, false);
  // An offer can wait, and must not pull the user away from the plan that they are reading.
  isFollowing ||= ask !== null && !ask.is_offer;
}

async function showEarlier() {
  const before = first;
  /** @type {{epoch: number, items: Item[]}} */
  const page = await get("earlier", { before: `${before}` });
  if (page.epoch !== epoch || before !== first) return;
  const fromEnd = scroller.scrollHeight - scroller.scrollTop;
  entries.prepend(...page.items.map(([, entry]) => draw(entry)));
  [first, isFollowing] = [first - page.items.length, false];
  earlier.hidden = first === 0;
  scroller.scrollTop = scroller.scrollHeight - fromEnd;
}

earlier.addEventListener("click", () => showEarlier().catch(complain));
// Stop following the end on a click, so that what the user expands stays in view. A rewind's question
// comes at the end.
entries.addEventListener("click", ({ target }) => {
  if (target instanceof Element && target.closest(".rewind")) return follow();
  isFollowing = false;
  requestAnimationFrame(() => {
    isFollowing = isNearEnd();
  });
});
scroller.addEventListener("scroll", () => {
  isFollowing = isNearEnd() || (isFollowing && scroller.scrollTop >= lastTop);
  lastTop = scroller.scrollTop;
});
const sizes = new ResizeObserver(() => isFollowing && follow());
sizes.observe(scroller);
sizes.observe(entries);

function isNearEnd() {
  return scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_END_PIXELS;
}
