// What differs on a touch screen, where the focus in a text field brings up the keyboard.

import { part } from "./dom.js";

const touchScreen = matchMedia("(pointer: coarse)");

export function isTouchScreen() {
  return touchScreen.matches;
}

/** Moves the focus to the message box, unless a keyboard would then cover the conversation. */
export function focusMessage() {
  if (!isTouchScreen()) part("message", HTMLElement).focus();
}
