import { remember } from "../lib/address.js";
import { get } from "../lib/api.js";
import { fill, h, update } from "../lib/dom.js";
import { compact, count, plural } from "../lib/format.js";
import { persist, poll } from "../lib/page.js";
import { card, heading, segments, stat } from "../parts/blocks.js";
import { chart } from "../parts/chart.js";
import { stallNotice } from "../parts/stall.js";
import { batchTable, workerTable } from "../parts/tables.js";

const ranges = new Map([["5m", "5 minutes"], ["15m", "15 minutes"], ["1h", "hour"], ["6h", "6 hours"], ["24h", "24 hours"]]);

export async function overviewPage({ view, query, signal, setTitle }) {
  setTitle("Overview");
  let range = ranges.has(query.get("range")) ? query.get("range") : "15m";
  const [top, stats, batchList, workerList] = [h(".stack"), h(".stats"), h(""), h("")];
  const throughput = chart("Throughput", [{ label: "Jobs a second", tone: "accent", bars: true, value: (step) => step.rate, format: compact }], { leastTop: 0.1 });
  const queue = chart("Queue", [
    { label: "Queued", tone: "limit", value: (step) => step.queued, format: count },
    { label: "Running", tone: "busy", value: (step) => step.running, format: count },
  ]);
  const choose = (chosen) => {
    remember("range", (range = chosen));
    persist(signal, refresh);
  };

  async function refresh() {
    const asked = range;
    const [activity, { batches }, { workers }] = await Promise.all([
      get("activity", { range }, signal), get("batches", { limit: 6 }, signal), get("workers", {}, signal),
    ]);
    if (asked !== range) return;
    const steps = activity.steps.map((step) => ({ ...step, ran: step.finished - step.cancelled, rate: (step.finished - step.cancelled) / activity.step_seconds }));
    const total = (name) => steps.reduce((sum, step) => sum + step[name], 0);
    const active = workers.filter((worker) => worker.state === "active");
    const slots = active.reduce((sum, worker) => sum + worker.slots, 0);
    const running = workers.reduce((sum, worker) => sum + worker.running, 0);
    update(top, heading({ title: "Overview", actions: segments("Time range", [...ranges.keys()].map((name) => [name, name]), range, choose) }), stallNotice(activity.waiting));
    update(stats,
      stat("Finished", count(total("ran")), `in the last ${ranges.get(range)}${total("cancelled") ? `, and ${count(total("cancelled"))} cancelled` : ""}`),
      stat("Peak throughput", compact(Math.max(...steps.map((step) => step.rate))), "jobs a second"),
      stat("Queued", count(activity.queued), activity.waiting ? "some cannot start" : "waiting for a slot"),
      stat("Running", count(running), `${plural(slots, "slot")} on ${plural(active.length, "worker")}`));
    throughput.draw(steps);
    queue.draw(steps);
    update(batchList, batchTable(batches));
    update(workerList, workerTable(workers.slice(0, 6)));
  }

  await poll(signal, 2500, refresh);
  fill(view, top, stats,
    h(".pair", card("Throughput", null, throughput.element), card("Queue", null, queue.element)),
    card("Recent batches", h("a", { href: "#/batches" }, "All batches"), batchList),
    card("Workers", h("a", { href: "#/workers" }, "All workers"), workerList));
}
