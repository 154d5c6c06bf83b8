// The page's entry point. It applies the server's updates, and reconnects if the stream breaks.

import { enter, Unwelcome, updates } from "./api.js";
import * as completions from "./completions.js";
import { loadHistory, showComposer } from "./composer.js";
import { showConversation } from "./conversation.js";
import { part, setText } from "./dom.js";
import "./folders.js";
import { refreshModels } from "./models.js";
import "./packages.js";
import { showSessions } from "./sessions.js";

const RETRY_MS = 1000;
const LOST = "The connection to harness is lost. Trying again; what you typed is kept.";
const ENDED = "harness has ended. To go on, run: harness ui";

let completionsRevision = 0;
let connection = new AbortController();

/** @param {Update} update */
function show(update) {
  showConversation(update);
  showComposer(update);
  showSessions(update);
  setText(part("model", HTMLElement), update.model);
  setText(part("folder", HTMLElement), update.folder);
  document.title = `${update.ask ? "? " : ""}${update.folder} · harness`;
  if (update.completions_revision !== completionsRevision) {
    completionsRevision = update.completions_revision;
    refreshModels();
    if (completions.isOpen()) completions.refresh();
  }
}

/** @param {string} trouble The message to show, or "" to hide the banner. */
function showConnection(trouble) {
  const banner = part("connection", HTMLElement);
  setText(banner, trouble);
  banner.hidden = !trouble;
  if (trouble) setText(part("activity", HTMLElement), "");
}

/** @returns {Promise<string>} The reason why the updates have ended for good. */
async function followServer() {
  for (let hasEntered = false; ; ) {
    connection = new AbortController();
    try {
      if (!hasEntered) {
        await enter();
        hasEntered = true;
        // Ignore a failure, which only leaves the arrow keys with less history.
        loadHistory().catch(() => {});
      }
      for await (const update of updates(connection.signal)) {
        showConnection("");
        show(update);
        if (update.is_closed)
          return `${ENDED}${update.session ? ` --resume ${update.session}` : ""}`;
      }
    } catch (problem) {
      if (problem instanceof Unwelcome) return problem.message;
    }
    if (!connection.signal.aborted) showConnection(LOST);
    await new Promise((go) => {
      if (connection.signal.aborted)
        document.addEventListener("visibilitychange", go, { once: true });
      else setTimeout(go, RETRY_MS);
    });
  }
}

// Browsers allow six connections per server, so hidden tabs disconnect for the visible one.
const tabs = new BroadcastChannel("tabs");
const claim = () => document.hidden || tabs.postMessage("in front");
tabs.addEventListener("message", () => document.hidden && connection.abort());
document.addEventListener("visibilitychange", claim);
claim();

const root = document.documentElement;
root.style.colorScheme = localStorage.getItem("theme") ?? "";
part("theme", HTMLButtonElement).addEventListener("click", () => {
  const [usual, other] = matchMedia("(prefers-color-scheme: dark)").matches
    ? ["dark", "light"]
    : ["light", "dark"];
  root.style.colorScheme = [usual, ""].includes(root.style.colorScheme) ? other : "";
  localStorage.setItem("theme", root.style.colorScheme);
});

showConnection(await followServer());
