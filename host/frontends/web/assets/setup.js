// The dialog that sets up a model, in the steps of `harness setup`: the provider, its key or its
// address, and the model. The key stays only in its field, until it is saved or the dialog closes.

import { get, post } from "./api.js";
import { stepWithArrows } from "./dialogs.js";
import { fill, make, messageOf, part, row, setText } from "./dom.js";
import { focusMessage, isTouchScreen } from "./touch.js";

const MOST_MODELS_SHOWN = 200;

const dialog = part("setup", HTMLDialogElement);
const url = part("setup-url", HTMLInputElement);
const key = part("setup-key", HTMLInputElement);
const model = part("setup-model-name", HTMLInputElement);
const save = part("setup-save", HTMLButtonElement);
const notes = part("setup-notes", HTMLElement);

/** @type {Provider | undefined} */
let provider;
/** The models that the provider's server lists. @type {string[]} */
let served = [];
/** Counts the steps that were shown, so that a late response to an earlier one can be ignored. */
let steps = 0;
/** Whether there is no chat to go back to. */
let isRequired = false;
let isDone = false;

export async function openSetup() {
  isDone = false;
  dialog.showModal();
  const step = showStep("setup-provider", "Choose a provider");
  const list = fill(part("provider-list", HTMLElement), []);
  /** @type {Provider[]} */
  const providers = (await get("setup/providers").catch(fail)) ?? [];
  const rows = providers.map((it) => row(it.name, it.about, () => choose(it)));
  fill(list, rows);
  if (step === steps) rows[0]?.querySelector("button")?.focus();
}

/** @param {boolean} required Whether the server has no model yet. */
export function requireSetup(required) {
  if (required === isRequired) return;
  isRequired = required;
  document.body.classList.toggle("needs-setup", required);
  part("setup-close", HTMLElement).hidden = required;
  dialog.setAttribute("closedby", required ? "none" : "closerequest");
  if (required) openSetup();
  // Another tab has set it up.
  else if (!isDone && !save.disabled) dialog.close();
  else if (!dialog.open) focusMessage();
}

/** @param {Provider} chosen */
function choose(chosen) {
  provider = chosen;
  [url.value, key.value] = [chosen.base_url ?? "", ""];
  part("setup-url-label", HTMLElement).hidden = !chosen.is_own_server;
  url.required = chosen.is_own_server && !chosen.base_url && !chosen.key_found;
  key.required = !chosen.is_own_server && !chosen.key_found && !chosen.signs;
  askForAccess();
}

function askForAccess() {
  showStep(
    "setup-access",
    `Connect to ${provider?.name === "custom" ? "your server" : provider?.name}`,
  );
  explainKey();
  (provider?.is_own_server ? url : key).focus();
}

function explainKey() {
  const isSameServer = url.value === (provider?.base_url ?? "");
  const hints = [
    provider?.key_found && isSameServer && `Leave it empty to keep that in ${provider.key_found}.`,
    provider?.signs && "Leave it empty to use your AWS credentials.",
    provider?.is_own_server && "Leave it empty if the server needs none.",
    "It is stored on the computer that runs harness, and sent only to this provider.",
  ];
  setText(part("setup-key-note", HTMLElement), hints.find(Boolean) || "");
}

async function askForModel() {
  const step = showStep("setup-model", "Choose a model");
  const inUse = part("model", HTMLElement).textContent;
  const prefix = `${provider?.name}/`;
  model.value = inUse.startsWith(prefix)
    ? inUse.slice(prefix.length)
    : (provider?.default_model ?? "");
  listModels([]);
  if (!isTouchScreen()) model.select();
  tell("Asking for its models…");
  try {
    /** @type {string[]} */
    const names = await post("setup/models", answers());
    if (step !== steps) return;
    if (!model.value && names.length > 0) {
      model.value = names.includes(inUse) ? inUse : (names[0] ?? "");
      if (!isTouchScreen()) model.select();
    }
    listModels(names);
    if (!save.disabled) tell(names.length > 0 ? "" : "It lists no models. Type the name of one.");
  } catch (problem) {
    // Not every server has a list, and any name can be typed.
    if (step === steps && !save.disabled)
      tell(
        `Its models cannot be listed. Go back, or type a name.\n${messageOf(problem)}`,
        "warning",
      );
  }
}

/**
 * @param {string[]} names
 * @param {string} [search]
 */
function listModels(names, search = "") {
  served = names;
  const pick = (/** @type {string} */ name) => () => {
    model.value = name;
    listModels(names, search);
    save.focus();
  };
  const found = names.filter((it) => it.toLowerCase().includes(search.trim().toLowerCase()));
  const more = found.splice(MOST_MODELS_SHOWN).length;
  fill(part("setup-model-list", HTMLElement), [
    ...found.map((name) =>
      Object.assign(row(name, "", pick(name)), { ariaCurrent: `${name === model.value}` }),
    ),
    more > 0 && make("li", "note", `${more} more. Type to search them.`),
  ]);
}

async function checkAndSave() {
  // The list of models is no longer waited for.
  const step = ++steps;
  save.disabled = true;
  tell(`Checking that ${model.value} answers…`);
  try {
    /** @type {Saved} */
    const saved = await post("setup/save", answers());
    if (step === steps) finish(saved);
  } catch (problem) {
    if (step === steps) fail(problem);
  }
  if (step === steps) save.disabled = false;
}

/** @param {Saved} saved */
function finish({ model, key_place, file, variables }) {
  [isDone, key.value] = [true, ""];
  const warning = (/** @type {string} */ variable) =>
    make("p", "warning", `${variable} is set, and wins over this at the next start. Unset it.`);
  fill(part("setup-summary", HTMLElement), [
    make("p", "", make("strong", "", model), " answers, and is used from your next message on."),
    key_place && make("p", "note", `The key is in ${key_place}.`),
    make("p", "note", `Saved in ${file}.`),
    ...variables.map(warning),
  ]);
  showStep("setup-done", "Ready");
  part("setup-done", HTMLElement).querySelector("button")?.focus();
}

function answers() {
  return {
    provider: provider?.name,
    base_url: url.value,
    key: key.value,
    model: model.value,
    is_listed: served.includes(model.value),
  };
}

/**
 * @param {string} id
 * @param {string} title
 */
function showStep(id, title) {
  for (const step of dialog.querySelectorAll(".step"))
    step.toggleAttribute("hidden", step.id !== id);
  setText(part("setup-title", HTMLElement), title);
  save.disabled = false;
  tell("");
  return ++steps;
}

/**
 * @param {string} text
 * @param {"" | "warning" | "error"} [level]
 */
function tell(text, level = "") {
  [notes.textContent, notes.className] = [text, level];
}

/** @param {unknown} problem */
function fail(problem) {
  tell(messageOf(problem), "error");
}

part("show-setup", HTMLElement).addEventListener("click", openSetup);
part("setup-to-provider", HTMLElement).addEventListener("click", openSetup);
part("setup-to-access", HTMLElement).addEventListener("click", askForAccess);
url.addEventListener("input", explainKey);
model.addEventListener("input", () => listModels(served, model.value));
for (const [field, act] of /** @type {const} */ ([
  [key, askForModel],
  [model, checkAndSave],
])) {
  field.form?.addEventListener("submit", (event) => {
    event.preventDefault();
    act();
  });
}
dialog.addEventListener("close", () => {
  key.value = "";
  if (isRequired && !isDone) openSetup();
  else focusMessage();
});
stepWithArrows(dialog);
