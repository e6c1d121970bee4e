// A list that is paged by cursor, keeps its page in the address, and keeps itself up to date.

import { recall, remember } from "../lib/address.js";
import { get } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { persist, poll } from "../lib/page.js";
import { pager } from "./blocks.js";

/**
 * Resolves to {element, reload(), restart()} once its page is in. filter returns the query, and render gets the
 * route's answer. name tells it from another list on the page. Call restart when the filter has changed.
 */
export async function listing({ path, filter = () => ({}), name = "pages", limit = 25, signal, render }) {
  const element = h("");
  // It has the cursor of each page after the first, up to the one that is shown.
  let cursors = recall(name).split(".").filter(Boolean);
  const reload = () => persist(signal, refresh);
  const go = (to) => {
    remember(name, (cursors = to).join("."));
    reload();
  };
  async function refresh() {
    const asked = cursors;
    const page = await get(path, { ...filter(), limit, cursor: asked.at(-1) }, signal);
    if (asked !== cursors) return;
    const back = asked.length > 0 && (() => go(asked.slice(0, -1)));
    const forward = page.next_cursor && (() => go([...asked, page.next_cursor]));
    update(element, render(page), pager(`Page ${asked.length + 1}`, back, forward));
  }
  // A search that finds little reads much, so the slower it is, the less often it is repeated.
  await poll(signal, 3000, async () => {
    const began = performance.now();
    await refresh();
    return Math.min(3000 + 20 * (performance.now() - began), 30_000);
  });
  return { element, reload, restart: () => go([]) };
}
