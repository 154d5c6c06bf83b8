// Write `harness` tools as a plain object. Each call runs in a fresh instance, so whatever must
// last goes through `context`.

/// <reference path="./host.d.ts" />

export * as context from "./context.js";
export { ToolError } from "./error.js";
export * as files from "./files.js";
export { Part } from "./output.js";

/**
 * @typedef {object} Tool
 * @property {string} description Tells the model what the tool does.
 * @property {object} [parameters] A JSON Schema of an object. Without it the tool takes none.
 * @property {boolean} [readOnly] May run beside other read-only calls, and gets no right to write.
 * @property {boolean} [optIn] Offered to the model only when the user asks for it.
 * @property {(args: any) => unknown} run Gets arguments that fit `parameters`. May be async.
 */

/** @typedef {Record<string, Tool>} Tools The default export of `tools.js`: each tool by its name. */
