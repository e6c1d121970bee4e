// Calls the native routes. The key lives in this tab's session storage, and travels only in a header.

const keyItem = "kiln.key";
let refusedKey = () => {};

export const hasKey = () => Boolean(sessionStorage.getItem(keyItem));
export const setKey = (key) => (key ? sessionStorage.setItem(keyItem, key) : sessionStorage.removeItem(keyItem));
export const onRefusedKey = (handler) => (refusedKey = handler);

/** A refusal by the server, or with status 0 a failure to reach it. */
export class Problem extends Error {
  constructor(status, detail) {
    super(detail.charAt(0).toUpperCase() + detail.slice(1) + ".");
    this.status = status;
  }
}

/** Returns the response to a path under /v1/, or throws a Problem. Empty values of query are left out. */
export async function call(path, { method, query = {}, signal, headers: more } = {}) {
  const url = new URL(`../v1/${path}`, location.href);
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values].flat()) if (value != null && value !== "") url.searchParams.append(name, value);
  }
  const headers = { Authorization: `Bearer ${sessionStorage.getItem(keyItem)}`, ...more };
  const response = await fetch(url, { method, headers, signal }).catch((error) => {
    throw signal?.aborted ? error : new Problem(0, "the server does not answer");
  });
  if (response.ok) return response;
  if (response.status === 401) refusedKey();
  const problem = await response.json().catch(() => null);
  throw new Problem(response.status, problem?.detail ?? `the server answered with status ${response.status}`);
}

export const get = async (path, query, signal) => (await call(path, { query, signal })).json();
export const post = async (path, query) => (await call(path, { method: "POST", query })).json();

const unanswered = new Map();

/** Like post, for a submission. Until one is answered, each try has the same idempotency key. */
export async function submit(path, query) {
  const request = JSON.stringify([path, query]);
  if (!unanswered.has(request)) unanswered.set(request, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  const answer = await (await call(path, { method: "POST", query, headers: { "Idempotency-Key": unanswered.get(request) } })).json();
  unanswered.delete(request);
  return answer;
}

/** Like get, for an answer that holds a job's own JSON. */
export const getExact = async (path, query, signal) => parseExact(await (await call(path, { query, signal })).text());

/** Parses JSON so that a large integer is written back with its own digits, where the browser can. */
export function parseExact(text) {
  const unsafe = (value) => typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return JSON.parse(text, (_, value, context) => (context && unsafe(value) ? JSON.rawJSON(context.source) : value));
}

/** Yields the lines of a response. Leaving the loop ends the download. */
export async function* linesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  try {
    let start = "";
    for (let read; !(read = await reader.read()).done; ) {
      const lines = read.value.split("\n");
      lines[0] = start + lines[0];
      start = lines.pop();
      yield* lines;
    }
    if (start) yield start;
  } finally {
    reader.cancel().catch(() => {});
  }
}

/** Saves bytes as a file. Their type is one that no browser renders. */
export function save(bytes, name) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export const download = async (path, name) => save(await (await call(path)).blob(), name);
