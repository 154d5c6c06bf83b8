// The switch between the modes auto, ask and plan.

import { command, post } from "./api.js";
import { complain, part } from "./dom.js";

const picker = part("mode", HTMLSelectElement);

let current = "";

/** @param {Update} update */
export function showMode({ mode, mode_about }) {
  // An update about something else must not close the open list, or undo a choice that is on its way.
  if (mode === current) return;
  current = mode;
  Object.assign(picker, { value: mode, title: `${mode_about}. Shift+Tab switches.` });
  document.body.dataset.mode = mode;
}

export function cycleMode() {
  post("cycle-mode").catch(complain);
}

picker.addEventListener("change", () =>
  command(`/mode ${picker.value}`).catch((problem) => {
    picker.value = current;
    complain(problem);
  }),
);
