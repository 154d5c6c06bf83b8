// Sends requests to the server, each with the token.

const UNREACHABLE = "harness cannot be reached, so nothing was sent. What you typed is kept.";
const TOO_LARGE = "That is too large to send. Remove some text or pictures.";

export const limits = { messageBytes: Number.POSITIVE_INFINITY };

/** Each message's `sender` starts with this, which tells it from those of other tabs. */
export const tab = sessionStorage.getItem("tab") ?? crypto.randomUUID();
sessionStorage.setItem("tab", tab);

/** Thrown when the server rejects this page's token. */
export class Unwelcome extends Error {}

/** Thrown while the server has no model, and so no chat. */
export class NeedsSetup extends Error {}

// Keep the token for this tab only, and remove it from the URL, where a bookmark or a screenshot
// would expose it.
const given = new URLSearchParams(location.search).get("token");
if (given) sessionStorage.setItem("token", given);
history.replaceState(null, "", "/");

/** @returns {Promise<boolean>} Whether the server is another than the one this tab last saw. */
export async function enter() {
  const welcome = await post("enter");
  const isNew = sessionStorage.getItem("entered") !== welcome.token;
  sessionStorage.setItem("token", welcome.token);
  sessionStorage.setItem("entered", welcome.token);
  limits.messageBytes = welcome.max_message_bytes;
  return isNew;
}

/**
 * @param {string} path
 * @param {Record<string, string>} [query]
 */
export async function get(path, query) {
  return (await request(`${path}?${new URLSearchParams(query)}`, "GET")).json();
}

/**
 * @param {string} path
 * @param {unknown} [body]
 */
export async function post(path, body) {
  return (await request(path, "POST", body instanceof Blob ? body : JSON.stringify(body))).json();
}

/** @param {string} text */
export function command(text) {
  return post("send", { text, sender: tab, is_from_control: true });
}

/**
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Update>}
 */
export async function* updates(signal) {
  const reader = (await request("updates", "GET", undefined, signal)).body
    ?.pipeThrough(new TextDecoderStream())
    .getReader();
  let unfinished = "";
  for (let piece = await reader?.read(); piece?.value; piece = await reader?.read()) {
    const [first, ...lines] = piece.value.split("\n");
    lines.unshift(unfinished + first);
    unfinished = lines.pop() ?? "";
    for (const line of lines) yield JSON.parse(line);
  }
}

/**
 * @param {string} path
 * @param {string} method
 * @param {BodyInit} [body]
 * @param {AbortSignal | null} [signal]
 */
async function request(path, method, body, signal = null) {
  const authorization = `Bearer ${sessionStorage.getItem("token")}`;
  const headers = { authorization, "content-type": "application/json" };
  const response = await fetch(`/api/${path}`, {
    method,
    headers,
    body: body ?? null,
    signal,
  }).catch(() => {
    throw new Error(UNREACHABLE);
  });
  if (response.ok) return response;
  const cause = response.status === 413 ? TOO_LARGE : await response.text();
  if (response.status === 428) throw new NeedsSetup(cause);
  throw response.status === 401 ? new Unwelcome(cause) : new Error(cause);
}
