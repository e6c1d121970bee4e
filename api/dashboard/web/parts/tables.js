// The tables of batches, jobs and workers, and their badges.

import { h } from "../lib/dom.js";
import { bytes, count, duration, nameOf, percent, sentence, visible } from "../lib/format.js";
import { badge, outcomeBadge, table, when } from "./blocks.js";
import { empty } from "./states.js";

export function batchBadge({ state, total, errors, statuses: { cancelled } }) {
  if (state !== "done") return badge(sentence(state), state === "running" ? "busy" : "idle");
  if (cancelled) return badge(cancelled === total ? "Cancelled" : "Partly cancelled", "off");
  return errors ? badge("Done, with errors", "error") : badge("Done", "plain");
}

export function sandboxBadge(sandbox) {
  if (sandbox.state === "running") return sandbox.paused ? badge("Paused", "plain") : badge("Open", "busy");
  return sandbox.status === "ok" ? badge("Closed", "off") : outcomeBadge(sandbox);
}

/** How many of a batch's jobs came to an end of their own. */
export const ranOf = ({ done, statuses: { cancelled = 0 } }) => done - cancelled;

/** The column of when a row was submitted. */
export const submitted = ["Submitted", "number wide muted", (row) => when(row.created_at)];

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

function batchBar({ total, done, errors = 0, statuses: { cancelled = 0 }, verdicts: { passed = 0, failed = 0 } }) {
  return progressBar([
    { label: "Passed", tone: "good", n: passed },
    { label: "Failed", tone: "bad", n: failed },
    { label: "Errors", tone: "error", n: errors },
    { label: "OK, not judged", tone: "plain", n: done - passed - failed - errors - cancelled },
    { label: "Cancelled", tone: "off", n: cancelled },
  ], total);
}

// A long name or message is cut in its cell, so the tooltip has them whole.
const rowLink = (href, name, message) => h("a.row-link", { href, title: message ? `${name}\n${visible(message)}` : name }, name);

export function batchTable(batches) {
  if (!batches.length) return empty("No batches yet", "Submit one, and watch its verdicts arrive here.", h("code.command", "kiln run examples/demo.jsonl"));
  return table([
    ["Batch", "name", (batch) => rowLink(`#/batches/${batch.id}`, nameOf(batch, "Batch"))],
    ["State", "wide", batchBadge],
    ["Progress", "bar-cell", batchBar],
    ["Ran", "number wide", (batch) => [count(ranOf(batch)), h("span.muted", ` / ${count(batch.total)}`)]],
    ["Passed", "number", passRate],
    submitted,
  ], batches);
}

/** first and last are further columns. */
export function jobTable(jobs, { title = "Job", first = [], last = [] }) {
  return table([
    ...first,
    [title, "name", (job) => rowLink(`#/${job.kind === "sandbox" ? "sandboxes" : "jobs"}/${job.id}`, nameOf(job, sentence(job.kind)), job.message)],
    ["Result", "result", outcomeBadge],
    ["Message", "message wide", (job) => visible(job.message ?? "")],
    ["Run time", "number wide", (job) => (job.usage?.wall_ms ? duration(job.usage.wall_ms) : "–")],
    ...last,
  ], jobs);
}

const backends = { gvisor: "gVisor", firecracker: "Firecracker", docker: "Docker", container: "Container" };

export const backendName = (backend) => backends[backend] ?? backend;

export function workerTable(workers) {
  if (!workers.length) return empty("No worker is running", "Jobs wait in the queue until one starts.", h("code.command", "kiln worker"));
  return table([
    ["Worker", "name mono", (worker) => worker.id],
    ["State", "", (worker) => badge(sentence(worker.state), { active: "good", draining: "limit", lost: "bad" }[worker.state])],
    ["Backend", "", (worker) => backendName(worker.backend)],
    ["Your jobs", "bar-cell wide", (worker) => progressBar([{ label: "Running", tone: "busy", n: worker.running }], worker.slots)],
    ["Slots", "number", (worker) => [count(worker.running), h("span.muted", ` / ${count(worker.slots)}`)]],
    ["Your sandboxes", "number wide", (worker) => count(worker.sandboxes)],
    ["CPUs", "number wide", (worker) => count(worker.cpus) + (worker.gpus ? ` + ${worker.gpus} GPU` : "")],
    ["Memory", "number wide", (worker) => bytes(worker.memory_bytes)],
    ["Started", "number wide muted", (worker) => when(worker.started_at)],
  ], workers);
}
