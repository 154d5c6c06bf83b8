// A button that copies text to the clipboard.

import { button, complain } from "./dom.js";

const CONFIRMATION_MS = 1500;

/**
 * @param {(self: HTMLElement) => string | undefined} text Reads the text at the time of the click,
 *   as an entry can grow around its button.
 */
export function copyButton(text) {
  const copy = async () => {
    await navigator.clipboard.writeText(text(element) ?? "");
    element.textContent = "Copied";
    setTimeout(() => element.replaceChildren("Copy"), CONFIRMATION_MS);
  };
  const refused = () => complain("The browser refused to copy. Select the text instead.");
  const element = button("copy quiet", () => copy().catch(refused), "Copy");
  return element;
}
