// Every control that leaves the conversation goes through here, since that cancels a running turn.

import { command } from "./api.js";
import { isBusy } from "./status.js";

/**
 * @param {string} text The command that opens another conversation.
 * @returns {Promise<boolean>} False if the user chose to stay.
 */
export async function leaveFor(text) {
  if (isBusy() && !confirm("Stop the running turn, and leave this conversation?")) return false;
  await command(text);
  return true;
}
