// The call's surroundings: settings, state, artifacts and progress. Needs no capability.

import * as host from "harness:tools/context@1.0.0";
import { callHost } from "./error.js";
import { bytesOf } from "./output.js";

/**
 * The settings that the user gave this package, with the manifest's defaults.
 * @returns {Record<string, any>}
 */
export function settings() {
  return JSON.parse(host.settings());
}

/**
 * What an earlier call of this package stored under `key` in this session, or `undefined`.
 * @param {string} key
 * @returns {any}
 */
export function state(key) {
  const stored = host.getState(key);
  return stored === undefined ? undefined : JSON.parse(stored);
}

/**
 * Stores a JSON value for later calls. Throws a `ToolError` when the package's state is full.
 * @param {string} key
 * @param {unknown} value
 * @returns {void}
 */
export function setState(key, value) {
  callHost(() => host.setState(key, JSON.stringify(value)));
}

/**
 * Forgets the value under `key`, if there is one.
 * @param {string} key
 * @returns {void}
 */
export function removeState(key) {
  callHost(() => host.setState(key, undefined));
}

/**
 * Saves data with the session. Throws a `ToolError` when the call has saved too much, or the disk
 * is full.
 * @param {string} name
 * @param {Uint8Array | string} data
 * @returns {string} A path that tools can read.
 */
export function saveArtifact(name, data) {
  return callHost(() => host.saveArtifact(name, bytesOf(data)));
}

/**
 * Shows the user, not the model, how the call is going.
 * @param {string} message
 * @returns {void}
 */
export function reportProgress(message) {
  host.reportProgress(message);
}
