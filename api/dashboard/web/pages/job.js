import { remember } from "../lib/address.js";
import { get, getExact, post, submit } from "../lib/api.js";
import { fill, h, update } from "../lib/dom.js";
import { bytes, count, duration, moment, nameOf, sentence, visible } from "../lib/format.js";
import { describe, kindOf } from "../lib/outcomes.js";
import { poll } from "../lib/page.js";
import { action, confirmed, toast } from "../parts/actions.js";
import { callout, card, facts, heading, outcomeBadge, when } from "../parts/blocks.js";
import { stallNotice, whyAllStalled } from "../parts/stall.js";
import { backendName } from "../parts/tables.js";
import { tabs } from "../parts/tabs.js";
import { casesTab, reportTab } from "./job/cases.js";
import { deliveriesTab, timelineTab } from "./job/history.js";
import { codeTab } from "./job/inputs.js";
import { artifactsTab, differenceTab, outputTab } from "./job/output.js";

export async function jobPage({ view, id, query, key, signal, setTitle }) {
  const [top, details] = [h(".stack"), h("aside.stack")];
  const panels = tabs(query.get("tab"), { signal, onChoose: (tab) => remember("tab", tab) });
  let kind, spec, batch, shownDone;

  await poll(signal, 1000, async () => {
    const job = await getExact(`jobs/${id}`, {}, signal);
    kind ??= (await get(`jobs/${id}/kind`, {}, signal)).kind;
    spec ??= await getExact(`jobs/${id}/spec`, {}, signal);
    batch ??= job.batch_id && (await get(`batches/${job.batch_id}`, {}, signal));
    const done = job.state === "done";
    setTitle(nameOf(job, sentence(kind)));
    const stalled = job.state === "queued" && (job.waiting ?? (await whyAllStalled(signal)));
    update(top, header(job, kind, batch, key), done ? callout(job.message, describe(kindOf(job)).tone) : stallNotice(stalled));
    update(details, detailCards(job, spec));
    if (done !== shownDone) {
      // The first tab is the one that best says what happened.
      const all = [casesTab, reportTab, differenceTab, outputTab, codeTab, artifactsTab, timelineTab, deliveriesTab].map((tab) => tab(job, spec, key));
      panels.set(all.filter(Boolean));
      shownDone = done;
    }
    return !done;
  });
  fill(view, top, h(".job", panels.element, details));
}

function header(job, kind, batch, key) {
  const cancel = async () => {
    if (!(await confirmed("Cancel this job?", `${nameOf(job, "Job")} will be stopped, and get no verdict.`, "Cancel the job"))) return;
    await post(`jobs/${job.id}/cancel`);
  };
  const rerun = async () => {
    if (!(await confirmed("Rerun this job?", "It will be submitted as a new job, without a webhook.", "Rerun"))) return;
    location.hash = `/jobs/${(await submit(`jobs/${job.id}/rerun`)).id}`;
    toast("This is the new job.");
  };
  return heading({
    title: nameOf(job, sentence(kind)), status: outcomeBadge(job),
    trail: trailOf(job, kind, batch),
    subtitle: [h("span.mono", job.id), " · submitted ", when(job.created_at)],
    actions: job.state === "done"
      ? kind === "job" && action({ label: "Rerun", symbol: "rerun", key, act: rerun })
      : action({ label: "Cancel", symbol: "cancel", danger: true, key, act: cancel }),
  });
}

function trailOf(job, kind, batch) {
  if (batch) return [["Batches", "#/batches"], [nameOf(batch, "Batch"), `#/batches/${batch.id}`]];
  return kind === "sandbox" ? [["Sandboxes", "#/sandboxes"], [nameOf(job, "Sandbox"), `#/sandboxes/${job.id}`]] : [["Jobs", "#/jobs"]];
}

function detailCards(job, { language, image, limits = {} }) {
  const usage = job.usage ?? {};
  const time = (ms) => ms > 0 && duration(ms);
  const against = (used, limit, format) => used && [used, limit > 0 && h("span.muted", ` / ${format(limit)}`)];
  // With cases, the limits on time are each case's and the usage is that of all.
  const timeAgainst = (ms, seconds) => (job.cases ? time(ms) : against(time(ms), 1000 * seconds, duration));
  return [
    card("Run", null, facts([
      ["Language", language],
      ["Exit code", job.exit_code], ["Signal", job.signal],
      ["Cases passed", job.cases_total != null && `${count(job.cases_passed)} of ${count(job.cases_total)}`],
      ["Backend", job.backend && backendName(job.backend)],
      ["Image", h("span", { title: job.image }, image)],
      ["Worker", job.worker], ["Attempts", job.attempts],
      ["Finished", job.finished_at && moment(job.finished_at)],
    ])),
    job.attempts > 0 && job.usage && card("Usage", null, facts([
      ["In the queue", time(usage.queue_ms)], ["Sandbox start", time(usage.start_ms)],
      ["Set-up", time(usage.setup_ms)], ["Compiling", time(usage.compile_ms)],
      ["Run time", timeAgainst(usage.wall_ms, limits.wall_seconds)], ["CPU time", timeAgainst(usage.cpu_ms, limits.cpu_seconds)],
      ["Peak memory", against(usage.peak_memory_bytes > 0 && bytes(usage.peak_memory_bytes), limits.memory_mb * 2 ** 20, bytes)],
    ])),
    job.metadata && card("Metadata", null,
      facts(Object.entries(job.metadata).map(([name, value]) => [visible(name), visible(typeof value === "string" ? value : JSON.stringify(value))]))),
  ];
}
