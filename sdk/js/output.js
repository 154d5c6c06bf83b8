// How what a tool returns becomes the parts of its result.

/** A result, or a piece of one, with a media type of its own. */
export class Part {
  /**
   * @param {string} mediaType Such as "image/png".
   * @param {Uint8Array | string} data
   */
  constructor(mediaType, data) {
    this.mediaType = mediaType;
    this.data = bytesOf(data);
    // The bindings would trap.
    if (typeof mediaType !== "string") throw new TypeError("a media type must be a string");
  }
}

/**
 * @param {Uint8Array | string} data
 * @returns {Uint8Array}
 */
export function bytesOf(data) {
  if (typeof data === "string") return new TextEncoder().encode(data);
  if (data instanceof Uint8Array) return data;
  throw new TypeError("data must be a string or a Uint8Array");
}

/**
 * @param {unknown} result
 * @returns {Part[]}
 */
export function partsOf(result) {
  const isParts = Array.isArray(result) && result.some((item) => item instanceof Part);
  return isParts ? result.map(partOf) : [partOf(result)];
}

/**
 * @param {unknown} value
 * @returns {Part}
 */
function partOf(value) {
  if (value instanceof Part) return value;
  if (typeof value === "string") return new Part("text/plain", value);
  return new Part("application/json", JSON.stringify(value) ?? "null");
}
