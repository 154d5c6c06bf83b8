// How a failure becomes a message for the model.

/** A message for the model: say what went wrong and what to do next. */
export class ToolError extends Error {
  name = "ToolError";
}

/**
 * @param {unknown} thrown
 * @returns {string}
 */
export function messageOf(thrown) {
  if (thrown instanceof ToolError) return thrown.message;
  // The host's errors carry a string, or a record with a message.
  const cause = Object(thrown).payload ?? thrown;
  if (cause instanceof Error || typeof cause !== "object") return String(cause);
  return String(cause?.message ?? JSON.stringify(cause));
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
