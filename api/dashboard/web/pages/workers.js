import { get } from "../lib/api.js";
import { update } from "../lib/dom.js";
import { poll } from "../lib/page.js";
import { card, heading } from "../parts/blocks.js";
import { workerTable } from "../parts/tables.js";

export async function workersPage({ view, signal, setTitle }) {
  setTitle("Workers");
  await poll(signal, 2500, async () => {
    const { workers } = await get("workers", {}, signal);
    update(view,
      heading({ title: "Workers", subtitle: "All tenants share the workers. Only your own jobs are counted here." }),
      card(null, null, workerTable(workers)));
  });
}
