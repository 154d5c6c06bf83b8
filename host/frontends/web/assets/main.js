// The page's entry point. It applies the server's updates, and reconnects if the stream breaks.

import { enter, NeedsSetup, Unwelcome, updates } from "./api.js";
import { showAttention } from "./attention.js";
import * as completions from "./completions.js";
import { showComposer, showNoWork } from "./composer.js";
import { showConversation } from "./conversation.js";
import "./folders.js";
import { loadHistory } from "./history.js";
import { showMode } from "./mode.js";
import { refreshModels } from "./models.js";
import { showCopies, showOutbox, takeBackCopies } from "./outbox.js";
import "./packages.js";
import { showSessions } from "./sessions.js";
import { requireSetup } from "./setup.js";
import { showConnection, showStatus } from "./status.js";
import "./theme.js";

const RETRY_MS = 1000;
const LOST = "The connection to harness is lost. Trying again; what you typed is kept.";
const ENDED = "harness has ended. To go on, run: harness ui";

let completionsRevision = 0;
let hasHistory = false;
let connection = new AbortController();

/** @param {Update} update */
function show(update) {
  showConnection("");
  requireSetup(false);
  showConversation(update);
  showStatus(update);
  showMode(update);
  showAttention(update);
  showComposer(update);
  showOutbox(update);
  showSessions(update);
  // Ignore a failure, which only leaves the arrow keys with less history.
  if (!hasHistory) loadHistory().catch(() => {});
  hasHistory = true;
  if (update.completions_revision !== completionsRevision) {
    completionsRevision = update.completions_revision;
    refreshModels();
    if (completions.isOpen()) completions.refresh();
  }
}

function showNoChat() {
  showConnection("");
  requireSetup(true);
}

function showLost() {
  if (connection.signal.aborted) return;
  showTrouble(LOST);
  showCopies();
}

/** @param {string} trouble Why no update comes, so that nothing may go on looking busy. */
function showTrouble(trouble) {
  showConnection(trouble);
  document.title = "Not connected · harness";
  showNoWork();
}

/** @returns {Promise<string>} The reason why the updates have ended for good. */
async function followServer() {
  for (let hasEntered = false; ; ) {
    connection = new AbortController();
    try {
      if (!hasEntered && (await enter())) takeBackCopies();
      hasEntered = true;
      for await (const update of updates(connection.signal)) {
        show(update);
        if (update.is_closed)
          return `${ENDED}${update.session ? ` --resume ${update.session}` : ""}`;
      }
      showLost();
    } catch (problem) {
      if (problem instanceof Unwelcome) return problem.message;
      if (problem instanceof NeedsSetup) showNoChat();
      else showLost();
    }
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

showTrouble(await followServer());
takeBackCopies();
