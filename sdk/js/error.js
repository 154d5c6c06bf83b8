// How a failure becomes a message for the model.

const MAX_FRAMES = 8;

/** A message for the model: say what went wrong and what to do next. */
export class ToolError extends Error {
  name = "ToolError";
}

/**
 * @param {unknown} thrown
 * @returns {string}
 */
function messageOf(thrown) {
  if (thrown instanceof ToolError) return thrown.message;
  // The host's errors carry a string, or a record with a message.
  const cause = Object(thrown).payload ?? thrown;
  if (cause instanceof Error || typeof cause !== "object") return String(cause);
  return String(cause?.message ?? JSON.stringify(cause));
}

/**
 * Adds the stack to the message, unless the tool meant to fail.
 * @param {unknown} thrown
 * @returns {string}
 */
export function messageWithStack(thrown) {
  const isMistake =
    thrown instanceof Error && !(thrown instanceof ToolError || "payload" in thrown);
  const frames = isMistake ? (thrown.stack ?? "").trim().split("\n") : [];
  return [messageOf(thrown), ...frames.slice(0, MAX_FRAMES).map((it) => `  at ${it}`)].join("\n");
}

/**
 * Calls an import, and throws its error as a `ToolError`.
 * @template T
 * @param {() => T} call
 * @returns {T}
 */
export function callHost(call) {
  try {
    return call();
  } catch (thrown) {
    throw "payload" in Object(thrown) ? new ToolError(messageOf(thrown)) : thrown;
  }
}
