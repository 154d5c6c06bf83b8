// The model picker. It lists the completions of /model.

import { command, post } from "./api.js";
import { openDialog, stepWithArrows } from "./dialogs.js";
import { complain, fill, part, row } from "./dom.js";
import { openSetup } from "./setup.js";

const dialog = part("models", HTMLDialogElement);
const name = part("model-name", HTMLInputElement);
const list = part("model-list", HTMLElement);

export async function refreshModels() {
  if (!dialog.open) return;
  const typed = name.value;
  /** @type {Completions | void} */
  const found = await post("complete", `/model ${typed}`).catch(complain);
  if (!found || typed !== name.value) return;
  const rows = found.suggestions.map(({ text, label, detail }) =>
    row(label, detail, () => use(text)),
  );
  const isOther = typed.trim() && !found.suggestions.some((it) => it.text === typed.trim());
  // The server's models may arrive while the user is stepping through the rows.
  const focused = list.querySelector(":focus")?.textContent;
  fill(list, [...rows, isOther && row(typed, "as typed", () => use(typed))]);
  const buttons = [...list.querySelectorAll("button")];
  if (focused) (buttons.find((it) => it.textContent === focused) ?? name).focus();
}

/** @param {string} model */
function use(model) {
  dialog.close();
  if (model.trim()) command(`/model ${model}`).catch(complain);
}

part("pick-model", HTMLButtonElement).addEventListener("click", () => {
  name.value = "";
  openDialog(dialog, name);
  refreshModels();
});
name.addEventListener("input", refreshModels);
// A name that is only the start of a listed one is meant as it is.
name.form?.addEventListener("submit", (event) => {
  event.preventDefault();
  use(name.value);
});
part("change-provider", HTMLButtonElement).addEventListener("click", () => {
  dialog.close();
  openSetup();
});
stepWithArrows(dialog);
