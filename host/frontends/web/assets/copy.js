// Copies text to the clipboard.

import { button, complain } from "./dom.js";

const CONFIRMATION_MS = 1500;

/**
 * @param {(self: HTMLElement) => string | undefined} text Reads the text at the time of the click,
 *   as an entry can grow around its button.
 */
export function copyButton(text) {
  const copy = async () => {
    await copyText(text(element) ?? "");
    element.textContent = "Copied";
    setTimeout(() => element.replaceChildren("Copy"), CONFIRMATION_MS);
  };
  const element = button("copy quiet", () => copy().catch(complain), "Copy");
  return element;
}

/** @param {string} text */
export function copyText(text) {
  return navigator.clipboard.writeText(text).catch(() => {
    throw new Error("The browser refused to copy. Select the text instead.");
  });
}
