// Tools that use all of the SDK. tests/e2e/authoring.rs builds and calls them.

import { start } from "harness:tools/process@1.0.0";
import { context, files, Part, ToolError } from "./sdk/js/index.js";

/** @type {import("./sdk/js/index.js").Tools} */
export default {
  wait: {
    description: "Give the arguments after a moment.",
    parameters: { type: "object" },
    readOnly: true,
    optIn: true,
    async run(args) {
      await new Promise((resolve) => setTimeout(resolve, 1));
      return args;
    },
  },
  settings: { description: "Give the settings.", run: context.settings },
  parts: {
    description: "Give a caption and a table.",
    run: () => ["A caption", new Part("text/csv", "a,b")],
  },
  fail: {
    description: "Fail.",
    parameters: { type: "object", properties: { how: { type: "string" } } },
    async run({ how }) {
      if (how === "politely") throw new ToolError("Try another way.");
      if (how === "by accident") throw new RangeError("not a number");
      // The SDK has no wrapper for this import.
      return start({ argv: ["true"], env: [], network: "standard", background: false });
    },
  },
  remember: {
    description: "Give the state before it is set, after, and when it is removed.",
    run() {
      context.reportProgress("Remembering");
      const seen = [context.state("key")];
      context.setState("key", { n: 1 });
      seen.push(context.state("key"));
      context.removeState("key");
      return [...seen, context.state("key")];
    },
  },
  copy: {
    description: "Save a file as an artifact, and read that.",
    parameters: { type: "object", properties: { path: { type: "string" } }, required: ["path"] },
    run: ({ path }) => files.readText(context.saveArtifact("copy.txt", files.read(path))),
  },
  roll: { description: "Give a random number.", run: Math.random },
};
