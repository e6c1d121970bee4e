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

// A stream has a heartbeat every 15 seconds. A change, such as cancelling a large batch, says nothing until it is made.
const [readTimeout, changeTimeout] = [30_000, 120_000];

/**
 * Returns the response to a path under /v1/, or throws a Problem. Empty values of query are left out.
 * A server that falls silent, before or during its answer, gives a Problem too.
 */
export async function call(path, { method, query = {}, body, signal, headers: more } = {}) {
  const url = new URL(`../v1/${path}`, location.href);
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values].flat()) if (value != null && value !== "") url.searchParams.append(name, value);
  }
  const headers = { Authorization: `Bearer ${sessionStorage.getItem(keyItem)}`, ...more };
  const silence = new AbortController();
  let timer;
  const heard = () => {
    clearTimeout(timer);
    timer = setTimeout(() => silence.abort(new Problem(0, "the server took too long to answer")), method && method !== "HEAD" ? changeTimeout : readTimeout);
  };
  heard();
  const either = AbortSignal.any([silence.signal, signal ?? silence.signal]);
  const explain = () => (either.aborted ? either.reason : new Problem(0, "the server does not answer"));
  const answer = await fetch(url, { method, headers, body, signal: either }).catch(() => Promise.reject(explain()));
  const response = answer.body && answer.status !== 204 ? new Response(watched(answer.body, heard, explain), answer) : answer;
  if (response.ok) return response;
  if (response.status === 401) refusedKey();
  const problem = await response.json().catch(() => null);
  throw new Problem(response.status, problem?.detail ?? `the server answered with status ${response.status}`);
}

// Calls heard for each chunk of a body. If reading fails, the error is what explain returns.
function watched(body, heard, explain) {
  const reader = body.getReader();
  return new ReadableStream({
    async pull(stream) {
      const { done, value } = await reader.read().catch(() => Promise.reject(explain()));
      if (done) return stream.close();
      heard();
      stream.enqueue(value);
    },
    cancel: () => reader.cancel(),
  });
}

// Response's own methods would replace a Problem of the body's with an error that says nothing.
async function textOf(response) {
  let text = "";
  for await (const line of linesOf(response)) text += `${line}\n`;
  return text;
}

export const get = async (path, query, signal) => JSON.parse(await textOf(await call(path, { query, signal })));
export const post = async (path, query) => (await call(path, { method: "POST", query })).json();
export const send = (path, value) => call(path, { method: "POST", body: JSON.stringify(value) });
export const remove = (path) => call(path, { method: "DELETE" });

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
export const getExact = async (path, query, signal) => parseExact(await textOf(await call(path, { query, signal })));

// A number such as 2.0, or a large integer, is written back as it was, where the browser can.
function parseExact(text) {
  return JSON.parse(text, (_, value, context) => (typeof value === "number" && context && context.source !== String(value) ? JSON.rawJSON(context.source) : value));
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
