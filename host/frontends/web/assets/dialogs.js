// What the dialogs have in common.

import { isTouchScreen } from "./touch.js";

/**
 * Opens a dialog with the focus in its field, unless a keyboard would then cover its list.
 * @param {HTMLDialogElement} dialog
 * @param {HTMLElement} field
 */
export function openDialog(dialog, field) {
  dialog.showModal();
  if (!isTouchScreen()) field.focus();
}

/**
 * Lets the arrow keys move the focus between a dialog's input fields and its rows.
 * @param {HTMLDialogElement} dialog
 */
export function stepWithArrows(dialog) {
  dialog.addEventListener("keydown", (event) => {
    if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
    event.preventDefault();
    const stops = [...dialog.querySelectorAll("input, .rows button")].filter(
      (it) => !it.closest("[hidden]"),
    );
    const next =
      stops[stops.findIndex((it) => it.matches(":focus")) + (event.key === "ArrowUp" ? -1 : 1)];
    if (next instanceof HTMLElement) next.focus();
  });
}
