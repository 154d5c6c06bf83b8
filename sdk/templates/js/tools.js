/** @type {import("./sdk/js/index.js").Tools} */
export default {
  greet: {
    description: "Greet someone by name.",
    parameters: {
      type: "object",
      properties: { name: { type: "string", description: "Who to greet." } },
      required: ["name"],
      additionalProperties: false,
    },
    readOnly: true,
    run: ({ name }) => `Hello, ${name}!`,
  },
};
