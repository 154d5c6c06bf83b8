// The text in the message box, which outlasts a reload.

import { limits } from "./api.js";
import { complain, part } from "./dom.js";
import { hasPictures } from "./pictures.js";
import { keep } from "./storage.js";

const message = part("message", HTMLTextAreaElement);

/** @param {string} text */
export function write(text) {
  message.value = text;
  message.dispatchEvent(new Event("input"));
}

message.value = sessionStorage.getItem("draft") ?? "";
message.addEventListener("input", () => {
  keep("draft", message.value);
  if (CSS.supports("field-sizing", "content")) return;
  message.style.height = "auto";
  message.style.height = `${message.scrollHeight}px`;
});
message.addEventListener("paste", (event) => {
  const { size } = new Blob([message.value, event.clipboardData?.getData("text/plain") ?? ""]);
  if (size <= limits.messageBytes) return;
  event.preventDefault();
  const cause = `${(size / 1e6).toFixed(1)} MB of text is more than the ${limits.messageBytes >> 20} MiB that a message may have`;
  complain(`Nothing was pasted: ${cause}\nSave it in the project, and name the file.`);
});
// Closing the tab would lose the draft, and Ctrl+W is easily pressed to delete a word.
addEventListener("beforeunload", (event) => {
  if (message.value.trim() || hasPictures()) event.preventDefault();
});
