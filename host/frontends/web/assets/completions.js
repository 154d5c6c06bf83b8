// The completion menu above the message box, for commands, arguments and paths.

import { post } from "./api.js";
import { fill, make, part } from "./dom.js";

const message = part("message", HTMLTextAreaElement);
const list = part("completions", HTMLElement);

/** @type {Completions} */
const NONE = { replaces: "", suggestions: [], preferred: null };
let completions = NONE;
/** The input text that `completions` was computed for. */
let typed = "";
/** @type {number | null} */
let selected = null;

export function isOpen() {
  return !list.hidden;
}

export function hasSelection() {
  return isOpen() && selected !== null;
}

/** Whether a key that acts on the menu must wait for `refresh` first. */
export function isOutdated() {
  return beforeCursor() !== typed && canComplete(beforeCursor());
}

export async function refresh() {
  const text = beforeCursor();
  const found = canComplete(text) ? await post("complete", text).catch(() => NONE) : NONE;
  if (text === beforeCursor() && (text !== typed || isOpen())) show(text, found);
}

/** Hides the menu until the text changes. */
export function close() {
  show(beforeCursor(), NONE);
}

/** @param {1 | -1} way */
export function step(way) {
  const count = completions.suggestions.length;
  select(((selected ?? (way > 0 ? -1 : 0)) + way + count) % count);
}

/**
 * Inserts the selected suggestion, or the one at index `fallback` if none is selected.
 * @param {number | null} fallback
 * @returns {"none" | "word" | "command"} What that completed.
 */
export function accept(fallback) {
  const suggestion = completions.suggestions[selected ?? fallback ?? -1];
  if (!suggestion || typed !== beforeCursor()) return "none";
  const end = message.selectionStart;
  message.setRangeText(suggestion.text, end - completions.replaces.length, end, "end");
  const isAtEnd = message.selectionStart === message.value.length;
  message.dispatchEvent(new Event("input"));
  return suggestion.is_final && isAtEnd ? "command" : "word";
}

/** Returns the text before the cursor, or "" if the cursor is inside a word. */
function beforeCursor() {
  const at = message.selectionStart;
  return /\S/.test(message.value.charAt(at)) ? "" : message.value.slice(0, at);
}

/** @param {string} text */
function canComplete(text) {
  return text.startsWith("/") || /@("[^"\n]*|\S*)$/.test(text.slice(-1000));
}

/**
 * @param {string} text
 * @param {Completions} found
 */
function show(text, found) {
  const chosen = text === typed ? completions.suggestions[selected ?? -1]?.text : undefined;
  const kept = found.suggestions.findIndex((it) => it.text === chosen);
  [typed, completions] = [text, found];
  const options = found.suggestions.map(({ label, detail }, at) => {
    const option = make("div", "", make("span", "", label), make("small", "", detail));
    option.addEventListener("click", () => {
      select(at);
      if (accept(null) === "command") message.form?.requestSubmit();
    });
    return Object.assign(option, { id: `completion-${at}`, role: "option" });
  });
  fill(list, options).hidden = options.length === 0;
  select(kept < 0 ? found.preferred : kept);
}

/** @param {number | null} at */
function select(at) {
  selected = at;
  for (const [index, option] of [...list.children].entries())
    option.ariaSelected = `${index === at}`;
  const option = list.children[at ?? -1];
  option?.scrollIntoView({ block: "nearest" });
  message.setAttribute("aria-activedescendant", option?.id ?? "");
}

// A click on the menu must leave the focus in the message box.
list.addEventListener("mousedown", (event) => event.preventDefault());
message.addEventListener("input", refresh);
message.addEventListener("click", refresh);
message.addEventListener("blur", close);
