// The folder picker.

import { get } from "./api.js";
import { openDialog, stepWithArrows } from "./dialogs.js";
import { fill, messageOf, part, row } from "./dom.js";
import { leaveFor } from "./leave.js";
import { focusMessage } from "./touch.js";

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
  if (!(await leaveFor(`/folder "${shown.path}"`))) return;
  dialog.close();
  focusMessage();
}

/** @param {unknown} problem */
function explain(problem) {
  notes.textContent = messageOf(problem);
}

part("pick-folder", HTMLButtonElement).addEventListener("click", () => {
  openDialog(dialog, field);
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
