// The folder picker.

import { command, get } from "./api.js";
import { fill, messageOf, part, row, stepWithArrows } from "./dom.js";

const dialog = part("folders", HTMLDialogElement);
const field = part("folder-path", HTMLInputElement);
const list = part("folder-list", HTMLElement);
const notes = part("folder-notes", HTMLElement);

/** The listed folder. Its exact path is kept, because a text field cannot hold every name. */
let shown = { path: "", inField: "" };

/** @param {string} wanted */
async function show(wanted) {
  /** @type {FolderListing} */
  const { path, parent, names, notes: leftOut } = await get("folders", { path: `"${wanted}"` });
  const hadFocus = list.contains(document.activeElement);
  const go = (/** @type {string} */ target) => () => show(target).catch(explain);
  const rows = names.map((name) => row(name, "", go(`${path}/${name}`)));
  fill(list, [parent !== null && row("..", "the folder above", go(parent)), ...rows]);
  field.value = path;
  shown = { path, inField: field.value };
  notes.textContent = leftOut.join("\n");
  if (hadFocus) list.querySelector("button")?.focus();
}

async function use() {
  await show(field.value === shown.inField ? shown.path : field.value);
  await command(`/folder "${shown.path}"`);
  dialog.close();
  part("message", HTMLElement).focus();
}

/** @param {unknown} problem */
function explain(problem) {
  notes.textContent = messageOf(problem);
}

part("pick-folder", HTMLButtonElement).addEventListener("click", () => {
  dialog.showModal();
  // If the project folder is gone, list the home folder so that the user can pick another.
  show("").catch((problem) =>
    show("~")
      .catch(explain)
      .then(() => explain(problem)),
  );
});
field.form?.addEventListener("submit", (event) => {
  event.preventDefault();
  show(field.value).catch(explain);
});
part("use-folder", HTMLButtonElement).addEventListener("click", () => use().catch(explain));
stepWithArrows(dialog);
