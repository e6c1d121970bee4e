// A list that is paged by cursor and keeps itself up to date.

import { get } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { poll, report } from "../lib/page.js";
import { pager } from "./blocks.js";

/** Resolves to {element, filter(query)} once the first page is in. render gets the route's answer. */
export async function listing(path, query, signal, render) {
  const element = h("section.card");
  let cursors = [""];
  const go = (to) => {
    cursors = to;
    refresh().catch((error) => signal.aborted || report(error));
  };
  async function refresh() {
    const asked = cursors;
    const page = await get(path, { ...query, limit: 25, cursor: asked.at(-1) }, signal);
    if (asked !== cursors) return;
    const back = asked.length > 1 && (() => go(asked.slice(0, -1)));
    const forward = page.next_cursor && (() => go([...asked, page.next_cursor]));
    update(element, render(page), pager(`Page ${asked.length}`, back, forward));
  }
  await poll(signal, 3000, refresh);
  return {
    element,
    filter(to) {
      query = to;
      go([""]);
    },
  };
}
