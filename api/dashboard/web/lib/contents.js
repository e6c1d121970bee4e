// Reads a job's inputs, which may be text, base64 or blobs.

import { call, getExact } from "./api.js";

/** The most of one text that is fetched and shown. */
export const maxShown = 256 * 1024;

export const fromBase64 = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));

/** Returns a content as text. Of a large blob, it reads only a little more than maxShown. */
export async function textOf(content, signal) {
  if (typeof content === "string") return content;
  if (content.blob == null) return new TextDecoder().decode(fromBase64(content.base64));
  const response = await call(`blobs/${content.blob}`, { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  for (let read; text.length <= maxShown && !(read = await reader.read()).done; ) text += read.value;
  await reader.cancel();
  return text;
}

/** Returns all the bytes of a content. */
export async function bytesOf(content) {
  if (typeof content === "string") return content;
  return content.blob == null ? fromBase64(content.base64) : (await call(`blobs/${content.blob}`)).blob();
}

/** Returns one of a job's cases, with its secrets masked in what it expects. A job without cases has one. */
export const caseOf = (job, index, signal) => getExact(`jobs/${job.id}/cases/${index}`, {}, signal);
