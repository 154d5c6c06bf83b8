// Tells a user who is looking elsewhere that the agent waits: by the title, and by a notification.

import { part } from "./dom.js";

const allow = part("allow-notifications", HTMLButtonElement);
const canNotify = "Notification" in window;

/** How many calls for attention there were at the last update. @type {number | undefined} */
let calls;

/** @param {Update} update */
export function showAttention({ title, calls_for_attention }) {
  document.title = title;
  const isNew = calls !== undefined && calls_for_attention > calls;
  calls = calls_for_attention;
  if (!isNew || document.hasFocus() || !canNotify || Notification.permission !== "granted") return;
  try {
    // With one tag, several tabs show one notification.
    new Notification(title, { tag: `harness ${calls}` }).onclick = () => window.focus();
  } catch {
    // Chrome on Android allows this only in a service worker. The title still says it.
  }
}

function offerNotifications() {
  allow.hidden = !canNotify || Notification.permission !== "default";
}

allow.addEventListener("click", () => Notification.requestPermission().then(offerNotifications));
offerNotifications();
