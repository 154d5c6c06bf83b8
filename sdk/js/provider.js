// The `provider` export, made from an object of tools.

import { messageWithStack, ToolError } from "./error.js";
import { partsOf } from "./output.js";

/** @import { Tool, Tools } from "./index.js" */
/** @import { Part } from "./output.js" */

/** @typedef {{ name: string, description: string, parameters: string, hints: string[] }} Listing */

const NO_PARAMETERS = { type: "object", properties: {}, additionalProperties: false };

/**
 * Runs while the package is built, so a malformed tool fails the build.
 * @param {Tools} tools
 * @returns {{ listTools(): Listing[], call(name: string, json: string): Promise<Part[]> }}
 */
export function providerOf(tools) {
  const listings = Object.entries(tools).map(([name, tool]) => describe(name, tool));
  return {
    listTools: () => listings,
    async call(name, json) {
      try {
        const tool = Object.hasOwn(tools, name) ? tools[name] : undefined;
        if (!tool) throw new ToolError(`This package has no tool named ${name}.`);
        return partsOf(await tool.run(JSON.parse(json)));
      } catch (thrown) {
        // The bindings make the WIT error of a thrown string, and trap on an Error.
        throw messageWithStack(thrown).toWellFormed();
      }
    },
  };
}

/**
 * @param {string} name
 * @param {Tool} tool
 * @returns {Listing}
 */
function describe(name, tool) {
  const { description, parameters = NO_PARAMETERS, readOnly, optIn, run, ...rest } = tool;
  // A misspelt `readOnly` would leave the tool its right to write.
  const [unknown] = Object.keys(rest);
  if (unknown) {
    throw new TypeError(
      `tool ${name}: "${unknown}" is not one of description, parameters, readOnly, optIn and run`,
    );
  }
  if (typeof description !== "string" || !description.trim()) {
    throw new TypeError(`tool ${name}: add a description: it tells the model what the tool does`);
  }
  if (typeof run !== "function") throw new TypeError(`tool ${name}: add a run function`);
  const hints = [...(readOnly ? ["read-only"] : []), ...(optIn ? ["opt-in"] : [])];
  return { name, description, parameters: JSON.stringify(parameters), hints };
}
