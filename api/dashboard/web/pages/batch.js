import { remember } from "../lib/address.js";
import { get, post, submit } from "../lib/api.js";
import { BatchCells } from "../lib/batchcells.js";
import { fill, h, update } from "../lib/dom.js";
import { compact, count, duration, nameOf, percent, plural, visible } from "../lib/format.js";
import { describe, isGood } from "../lib/outcomes.js";
import { persist, poll, sleep } from "../lib/page.js";
import { action, confirmed, toast } from "../parts/actions.js";
import { badge, card, heading, pager, stat, when } from "../parts/blocks.js";
import { deliveryView } from "../parts/deliveries.js";
import { verdictGrid } from "../parts/grid.js";
import { icon } from "../parts/icons.js";
import { listing } from "../parts/listing.js";
import { stallNotice, whyAllStalled } from "../parts/stall.js";
import { empty } from "../parts/states.js";
import { batchBadge, jobTable, passRate, progressBar, ranOf } from "../parts/tables.js";

const rowsPerPage = 20;

// Coming back from one of its jobs does not read the batch again.
let lastModel;

export async function batchPage({ view, id, query, key, signal, setTitle }) {
  const model = (lastModel = lastModel?.id === id ? lastModel : new BatchCells(id));
  await model.refresh(signal);
  setTitle(nameOf(model.batch, "Batch"));
  let only = query.get("only") ?? "";
  let page = Math.max(Math.floor(query.get("page")) || 0, 0);
  let [pointed, stalled] = [null, null];

  const [top, legend, list] = [h(".stack"), h(".chips", { role: "group", "aria-label": "Show only" }), h("")];
  const readout = h(".readout", { "aria-live": "polite" });
  const summaries = async (indexes) => (indexes.length ? (await get(`batches/${id}/jobs`, { index: indexes }, signal)).jobs : []);
  const complain = (error) => signal.aborted || toast(error.message, "bad");
  const grid = verdictGrid(model, {
    signal,
    onPoint: (index) => point(index).catch(complain),
    onOpen: (index) => summaries([index]).then(([job]) => (location.hash = `/jobs/${job.id}`), complain),
  });

  async function point(index) {
    pointed = index;
    if (index == null) return fill(readout, h("span.muted", "Each square is a job, in input order. Choose one to open it."));
    const { label, tone } = describe(model.kindAt(index));
    const start = [h("span.mono.muted", `#${index}`), badge(label, tone)];
    fill(readout, start);
    await sleep(80); // This delay keeps a pointer that only passes over from causing a request.
    const [job] = pointed === index ? await summaries([index]) : [];
    if (job && pointed === index) fill(readout, start, h("b", nameOf(job, "Job")), h("span.muted", visible(job.message ?? "")));
  }

  function choose(kind, number) {
    remember("only", (only = kind));
    remember("page", (page = number));
    draw();
    persist(signal, drawList);
  }

  function draw() {
    const counts = model.counts().filter(([kind]) => !(model.behind && kind === "queued"));
    const parts = counts.filter(([kind]) => kind !== "queued").map(([kind, n]) => ({ ...describe(kind), n }));
    const anyUnsuccessful = counts.some(([kind]) => !isGood(kind));
    update(top, header(model.batch, key, anyUnsuccessful), stallNotice(model.batch.waiting ?? stalled), stats(model.batch), progressBar(parts, model.batch.total));
    update(legend, [["", model.batch.total], ...counts].map(([kind, n]) => {
      const { label, tone } = kind ? describe(kind) : { label: "All" };
      return h("button.chip", { "data-key": kind, "data-tone": tone, "aria-pressed": kind === only, onclick: () => choose(kind, 0) }, label, h("b", count(n)));
    }));
    grid.draw(only);
  }

  async function drawList() {
    const [kind, number, indexes] = [only, page, model.indexesOf(only)];
    const shown = Math.min(page, Math.max(Math.ceil(indexes.length / rowsPerPage) - 1, 0));
    const [from, to] = [shown * rowsPerPage, Math.min((shown + 1) * rowsPerPage, indexes.length)];
    const jobs = await summaries(indexes.slice(from, to));
    if (kind !== only || number !== page) return;
    update(list,
      jobs.length ? jobTable(jobs, { first: [["#", "index", (job) => job.index]] }) : empty("No job stands like that now", "Choose another kind above."),
      pager(`${count(from + 1)}–${count(to)} of ${count(indexes.length)}`, shown > 0 && (() => choose(only, shown - 1)), to < indexes.length && (() => choose(only, shown + 1))));
  }

  const zoom = (label, symbol, steps) => h("button.icon-button", { "aria-label": label, title: label, onclick: () => grid.zoom(steps) }, icon(symbol));
  fill(view, top,
    card("Verdicts", h(".actions", zoom("Smaller squares", "minus", -1), zoom("Larger squares", "plus", 1)), h(".card-body.stack", legend, grid.element, readout)),
    h("section.card", list), deliveriesCard(id, key, signal));
  point(null);
  draw();
  grid.layOut();
  await poll(signal, 1000, async () => {
    await model.refresh(signal);
    const standsStill = model.batch.state !== "done" && !model.indexesOf("running").length;
    stalled = standsStill && (await whyAllStalled(signal));
    draw();
    if (model.behind) return 0;
    await drawList();
    return model.batch.state !== "done";
  });
}

// The card is hidden while the batch and its jobs have no deliveries.
function deliveriesCard(id, key, signal) {
  const element = card("Webhook deliveries", null);
  element.hidden = true;
  const render = ({ deliveries }) => {
    element.hidden = !deliveries.length;
    return h(".card-body.stack", deliveries.map((delivery) => deliveryView(delivery, key, true)));
  };
  persist(signal, async () => element.append((await listing({ path: "deliveries", filter: () => ({ batch_id: id }), name: "deliveries", limit: 5, signal, render })).element));
  return element;
}

function header(batch, key, anyUnsuccessful) {
  const cancel = async () => {
    if (!(await confirmed("Cancel this batch?", `${plural(batch.total - batch.done, "job")} of ${nameOf(batch, "Batch")} will be stopped. Those that are done keep their results.`, "Cancel the batch"))) return;
    toast("Cancelling…");
    await post(`batches/${batch.id}/cancel`);
  };
  const rerun = (jobs, which) => async () => {
    if (!(await confirmed("Rerun these jobs?", `${which} will be submitted as a new batch, without webhooks.`, "Rerun"))) return;
    toast("Submitting…");
    location.hash = `/batches/${(await submit(`batches/${batch.id}/rerun`, { jobs })).id}`;
    toast("This is the new batch.");
  };
  return heading({
    title: nameOf(batch, "Batch"), trail: [["Batches", "#/batches"]], status: batchBadge(batch),
    subtitle: [h("span.mono", batch.id), " · submitted ", when(batch.created_at)],
    actions: batch.state !== "done" ? action({ label: "Cancel", symbol: "cancel", danger: true, key, act: cancel }) : [
      anyUnsuccessful && action({ label: "Rerun unsuccessful", symbol: "rerun", key, act: rerun("unsuccessful", "The jobs that did not end well or were wrong") }),
      action({ label: "Rerun all", symbol: "rerun", key, act: rerun("all", plural(batch.total, "job")) }),
    ],
  });
}

function stats(batch) {
  const { passed = 0, failed = 0 } = batch.verdicts;
  const ran = ranOf(batch);
  const elapsed = Math.max(new Date(batch.finished_at ?? Date.now()) - new Date(batch.created_at), 1);
  return h(".stats",
    stat("Ran", percent(ran, batch.total), [`${count(ran)} of ${plural(batch.total, "job")}`, batch.errors && `${count(batch.errors)} with errors`, ran < batch.done && `${count(batch.done - ran)} cancelled`].filter(Boolean).join(", ")),
    stat("Passed", passRate(batch), passed + failed ? `${count(passed)} of ${count(passed + failed)} judged` : "nothing judged"),
    stat("Elapsed", duration(elapsed), `${compact((1000 * ran) / elapsed)} jobs a second`),
    stat("CPU time", duration(batch.usage.cpu_ms), ran ? `${duration(batch.usage.cpu_ms / ran)} a job` : "of finished jobs"));
}
