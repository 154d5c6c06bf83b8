// Renders the text of a reply, with its Markdown source folded beneath it.

import { copyButton } from "./copy.js";
import { build, fill, folded, make } from "./dom.js";

/** @param {Reply} entry */
export function reply({ reasoning, nodes, source }) {
  const prose = fill(make("div", "prose"), nodes.map(build));
  for (const code of prose.querySelectorAll("pre > code")) {
    code.before(copyButton((self) => self.nextElementSibling?.textContent));
  }
  prose.querySelectorAll("table").forEach(makeScrollable);
  return [
    reasoning && folded("thought", ["Thought"], false, [reasoning.trim()]),
    prose,
    source.trim() && actions(source),
  ];
}

/** @param {string} source */
function actions(source) {
  return make(
    "footer",
    "",
    copyButton((self) => self.parentElement?.querySelector("pre")?.textContent),
    folded("source", ["Source"], false, [make("pre", "", source)]),
  );
}

/**
 * Has a table scroll sideways once its columns would get too narrow to read.
 * @param {HTMLTableElement} table
 */
function makeScrollable(table) {
  const frame = Object.assign(make("div", "table"), { tabIndex: 0 });
  table.style.setProperty("--columns", `${table.rows[0]?.cells.length}`);
  table.replaceWith(frame);
  frame.append(table);
}
