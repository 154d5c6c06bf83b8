// Renders an entry of the conversation as DOM elements.

import { button, complain, fill, folded, image, make } from "./dom.js";
import { leaveFor } from "./leave.js";
import { reply } from "./reply.js";
import { timer } from "./timers.js";

const MARKS = { running: "○", done: "✓", failed: "✗" };
const SIGNS = { same: " ", added: "+", removed: "−", gap: "⋮" };
const VERDICTS = { neutral: "·", good: "✓", doubtful: "!", bad: "✗" };
const LAST_LINES = 5;
/** The same for a command of the user's own. */
const USERS_LINES = 30;
const OPEN_DIFF_LINES = 40;
const MESSAGE_CHARS = 2000;

/** @param {Entry} entry */
export function draw(entry) {
  const element = make("article", entry.type, ...partsOf(entry));
  if (entry.type === "call") element.classList.add(entry.state);
  if (entry.type === "call" && entry.is_users) element.classList.add("users");
  if (entry.type === "notice") element.classList.add(entry.level);
  return element;
}

/** @param {Entry} entry */
function partsOf(entry) {
  switch (entry.type) {
    case "user":
      return [
        entry.turn !== null && rewindButton(entry.turn),
        make(
          "div",
          "bubble",
          message(entry.text),
          ...entry.attached.map((line) => make("small", "", line)),
          ...entry.pictures.map(image),
        ),
      ];
    case "reply":
      return reply(entry);
    case "call":
      return call(entry);
    case "diff":
      return diff(entry, Number.POSITIVE_INFINITY);
    case "request":
      return [
        make("p", "verbatim", make("strong", "", entry.question)),
        entry.asker !== null && make("small", "", entry.asker),
        ...entry.details.map((detail) => make("pre", "", detail)),
        // Once it is answered, the call shows what was changed.
        entry.answer === null
          ? make("div", "proposed", ...diff(entry.diff, Number.POSITIVE_INFINITY))
          : make("div", "decided", ...diff(entry.diff, 0)),
        entry.answer !== null && make("p", "answer verbatim", entry.answer),
      ];
    case "report":
      return [
        make("h4", "", entry.title),
        make(
          "dl",
          "",
          ...entry.rows.flatMap(([name, about]) => [make("dt", "", name), make("dd", "", about)]),
        ),
      ];
    case "notice":
      return [entry.text];
    case "receipt":
      return [
        make("h4", "", "Receipt, from the log"),
        ...entry.lines.map(({ verdict, text }) =>
          make("p", verdict, make("span", "", VERDICTS[verdict]), make("span", "", text)),
        ),
      ];
    case "hidden":
      return [];
  }
}

/** @param {number} turn */
function rewindButton(turn) {
  const element = button("quiet rewind", () => leaveFor(`/rewind ${turn}`).catch(complain), "↶");
  return Object.assign(element, { title: "Rewind to here", ariaLabel: "Rewind to this message" });
}

/** @param {string} text */
function message(text) {
  const element = make("p", "verbatim", text.slice(0, MESSAGE_CHARS));
  if (text.length > MESSAGE_CHARS) {
    element.append(
      "… ",
      button("quiet", () => fill(element, [text]), "Show all"),
    );
  }
  return element;
}

/** @param {Call} entry */
function call(entry) {
  const mark = make("span", "mark", MARKS[entry.state]);
  Object.assign(mark, { role: "img", ariaLabel: entry.state });
  const line = [
    mark,
    entry.agent && make("small", "", entry.agent),
    make("strong", "", entry.name),
    make("span", "subject", entry.summary),
    make("small", "", entry.remark),
    entry.elapsed_ms !== null && timer(entry.elapsed_ms),
  ];
  const whole = [entry.arguments, entry.output].map((text) => text && make("pre", "", text));
  const lines = entry.output.trimEnd().split("\n");
  const shown = entry.is_users ? USERS_LINES : LAST_LINES;
  const hidden = lines.length > shown + 1 ? lines.length - shown : 0;
  // A running call has only the end of its output, so the lines before cannot be counted.
  const more = hidden && entry.state !== "running" ? `… ${hidden} more lines\n` : "";
  const end = more + lines.slice(hidden).join("\n");
  const details = folded("", line, false, whole);
  const preview = entry.shows_output && end && make("pre", "preview", end);
  if (preview)
    preview.addEventListener(
      "click",
      () => getSelection()?.isCollapsed && preview.previousElementSibling?.toggleAttribute("open"),
    );
  return [details, preview, ...entry.pictures.map(image), ...diff(entry.diff, OPEN_DIFF_LINES)];
}

/**
 * @param {Diff} changes
 * @param {number} room Files beyond this many lines in total start collapsed.
 */
function diff({ files, notes }, room) {
  let used = 0;
  const shown = files.map(({ path, remark, added, removed, lines }) => {
    used += lines.length;
    const title = [
      make("span", "subject", path),
      make("small", "", remark),
      make("span", "added", `+${added}`),
      make("span", "removed", `−${removed}`),
    ];
    const rows = lines.map(({ kind, number, text }) =>
      make(
        "div",
        kind,
        make("small", "", `${number || ""} ${SIGNS[kind]}`),
        make("span", "", text),
      ),
    );
    return folded("file", title, used <= room, rows);
  });
  return [...shown, ...notes.map((note) => make("small", "note", note))];
}
