// Keeps what the user has typed across reloads of this tab.

import { complain } from "./dom.js";

/**
 * Saves a value. If storage is full, removes the old value, which would be stale.
 * @param {string} name
 * @param {string} value
 */
export function keep(name, value) {
  try {
    sessionStorage.setItem(name, value);
  } catch {
    sessionStorage.removeItem(name);
    complain("This is too large for the browser to keep, so do not reload before it is sent.");
  }
}
