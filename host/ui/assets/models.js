// The model picker. It offers what /model completes to.

import { command, post } from "./api.js";
import { complain, fill, part, row } from "./dom.js";

const dialog = part("models", HTMLDialogElement);
const name = part("model-name", HTMLInputElement);

export async function refreshModels() {
  if (!dialog.open) return;
  const typed = name.value;
  /** @type {Completions | void} */
  const found = await post("complete", `/model ${typed}`).catch(complain);
  if (!found || typed !== name.value) return;
  const rows = found.suggestions.map(({ text, label, detail }) =>
    row(label, detail, () => use(text)),
  );
  fill(part("model-list", HTMLElement), rows);
}

/** @param {string} model */
function use(model) {
  dialog.close();
  if (model.trim()) command(`/model ${model}`).catch(complain);
}

part("pick-model", HTMLButtonElement).addEventListener("click", () => {
  name.value = "";
  dialog.showModal();
  refreshModels();
});
name.addEventListener("input", refreshModels);
name.form?.addEventListener("submit", (event) => {
  event.preventDefault();
  use(name.value);
});
