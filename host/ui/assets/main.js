// Follows the server's view, and connects again if it is cut off.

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
const ENDED = "harness has ended. The conversation is stored, and `harness ui` starts it again.";

let completionsRevision = 0;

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

/** @param {string} trouble Or "" for none. */
function showConnection(trouble) {
  const banner = part("connection", HTMLElement);
  setText(banner, trouble);
  banner.hidden = !trouble;
  if (trouble) setText(part("activity", HTMLElement), "");
}

/** @returns {Promise<string>} Why there will be no more. */
async function followServer() {
  for (let hasEntered = false; ; await new Promise((go) => setTimeout(go, RETRY_MS))) {
    try {
      if (!hasEntered) {
        await enter();
        hasEntered = true;
        // Without it, only the arrow keys have less to offer.
        loadHistory().catch(() => {});
      }
      for await (const update of updates()) {
        showConnection("");
        show(update);
        if (update.is_closed) return ENDED;
      }
    } catch (problem) {
      if (problem instanceof Unwelcome) return problem.message;
    }
    showConnection(LOST);
  }
}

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
