// The timers of running calls and of the turn. The server sends each time once, and they tick here.

import { make, part, setText } from "./dom.js";

const TICK_MS = 250;

const elapsed = part("elapsed", HTMLElement);

/**
 * When the work began, and when the model was last heard from. Both are null while there is none.
 * @type {{ start: number | null, heard: number | null }}
 */
let since = { start: null, heard: null };
let notableSilence = 0;
/** @type {number | undefined} */
let ticking;

/** @param {number} elapsedMs */
export function timer(elapsedMs) {
  const element = make("small", "timer", format(elapsedMs));
  element.dataset.start = `${performance.now() - elapsedMs}`;
  return element;
}

/** @param {Work | null} work This is null while nothing runs, and while the user is asked. */
export function showTime(work) {
  const ago = (/** @type {number | null | undefined} */ ms) =>
    typeof ms === "number" ? performance.now() - ms : null;
  since = { start: ago(work?.elapsed_ms), heard: ago(work?.silent_ms) };
  notableSilence = work?.notable_silence_ms ?? 0;
  tick();
}

function tick() {
  const now = performance.now();
  const timers = document.querySelectorAll(".timer");
  for (const it of timers) {
    if (it instanceof HTMLElement) setText(it, format(now - Number(it.dataset.start)));
  }
  const silence = now - (since.heard ?? now);
  const parts = [
    since.start !== null && format(now - since.start),
    since.heard !== null &&
      silence >= notableSilence &&
      `nothing has arrived for ${format(silence)}`,
  ];
  setText(elapsed, parts.map((it) => (it ? ` · ${it}` : "")).join(""));
  clearTimeout(ticking);
  const isLive = !document.body.classList.contains("disconnected");
  if (isLive && (since.start !== null || timers.length > 0)) ticking = setTimeout(tick, TICK_MS);
}

/** @param {number} ms */
function format(ms) {
  const seconds = Math.floor(ms / 1000);
  return seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}
