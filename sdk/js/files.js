// The granted folders, behind the host's guard. Needs the `files` capability.
//
// A path is relative to the project, or absolute inside a granted folder. To walk or write, import
// "harness:tools/files@1.0.0".

import * as host from "harness:tools/files@1.0.0";
import { callHost } from "./error.js";

const PIECE_BYTES = 1n << 20n;

/**
 * A whole file. Throws a `ToolError` if it is missing, hidden or outside the granted folders.
 * @param {string} path
 * @returns {Uint8Array}
 */
export function read(path) {
  /** @type {{ offset: number, piece: Uint8Array }[]} */
  const pieces = [];
  let offset = 0;
  for (;;) {
    const piece = callHost(() => host.read(path, BigInt(offset), PIECE_BYTES));
    if (piece.length === 0) break;
    pieces.push({ offset, piece });
    offset += piece.length;
  }
  const content = new Uint8Array(offset);
  for (const { offset, piece } of pieces) content.set(piece, offset);
  return content;
}

/**
 * A whole file, as UTF-8.
 * @param {string} path
 * @returns {string}
 */
export function readText(path) {
  return new TextDecoder("utf-8", { fatal: true }).decode(read(path));
}
