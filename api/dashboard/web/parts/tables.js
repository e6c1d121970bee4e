// The tables of batches, jobs and workers.

import { h } from "../lib/dom.js";
import { bytes, count, duration, nameOf, percent, sentence, visible } from "../lib/format.js";
import { badge, outcomeBadge, table, when } from "./blocks.js";
import { empty } from "./states.js";

export const batchBadge = ({ state }) => badge(sentence(state), { queued: "idle", running: "busy", done: "off" }[state]);

/** parts holds {label, tone, n}. What they leave of total stays empty. */
export function progressBar(parts, total) {
  const shown = parts.filter(({ n }) => n > 0);
  const text = shown.map(({ label, n }) => `${label}: ${count(n)}`).join(", ") || "None";
  return h(".progress", { role: "img", "aria-label": text, title: text },
    shown.map(({ tone, n }) => h("span", { "data-tone": tone, style: { width: `${(100 * n) / total}%` } })));
}

export function passRate({ verdicts: { passed = 0, failed = 0 } }) {
  return passed + failed > 0 ? percent(passed, passed + failed) : "–";
}

function batchBar({ total, done, statuses: { cancelled = 0 }, verdicts: { passed = 0, failed = 0 } }) {
  return progressBar([
    { label: "Passed", tone: "good", n: passed },
    { label: "Failed", tone: "bad", n: failed },
    { label: "Not judged", tone: "plain", n: done - passed - failed - cancelled },
    { label: "Cancelled", tone: "off", n: cancelled },
  ], total);
}

export function batchTable(batches) {
  if (!batches.length) return empty("No batches yet", "Submit one, and watch its verdicts arrive here.", h("code.command", "kiln run examples/demo.jsonl"));
  return table([
    ["Batch", "name", (batch) => h("a.row-link", { href: `#/batches/${batch.id}` }, nameOf(batch, "Batch"))],
    ["State", "wide", batchBadge],
    ["Progress", "bar-cell", batchBar],
    ["Done", "number wide", (batch) => [count(batch.done), h("span.muted", ` / ${count(batch.total)}`)]],
    ["Passed", "number", passRate],
    ["Submitted", "number wide muted", (batch) => when(batch.created_at)],
  ], batches);
}

/** first and last are further columns. */
export function jobTable(jobs, { first = [], last = [] }) {
  return table([
    ...first,
    ["Job", "name", (job) => h("a.row-link", { href: `#/jobs/${job.id}` }, nameOf(job, "Job"))],
    ["Result", "result", outcomeBadge],
    ["Message", "message wide", (job) => visible(job.message ?? job.waiting ?? "")],
    ["Run time", "number wide", (job) => (job.usage?.wall_ms ? duration(job.usage.wall_ms) : "–")],
    ...last,
  ], jobs);
}

const backends = { gvisor: "gVisor", firecracker: "Firecracker", docker: "Docker" };

export const backendName = (backend) => backends[backend] ?? backend;

export function workerTable(workers) {
  if (!workers.length) return empty("No worker is running", "Jobs wait in the queue until one starts.", h("code.command", "kiln worker"));
  return table([
    ["Worker", "name mono", (worker) => worker.id],
    ["State", "", (worker) => badge(sentence(worker.state), { active: "good", draining: "limit", lost: "bad" }[worker.state])],
    ["Backend", "", (worker) => backendName(worker.backend)],
    ["Your jobs", "bar-cell wide", (worker) => progressBar([{ label: "Running", tone: "busy", n: worker.running }], worker.slots)],
    ["Slots", "number", (worker) => [count(worker.running), h("span.muted", ` / ${count(worker.slots)}`)]],
    ["CPUs", "number wide", (worker) => count(worker.cpus) + (worker.gpus ? ` + ${worker.gpus} GPU` : "")],
    ["Memory", "number wide", (worker) => bytes(worker.memory_bytes)],
    ["Started", "number wide muted", (worker) => when(worker.started_at)],
  ], workers);
}
