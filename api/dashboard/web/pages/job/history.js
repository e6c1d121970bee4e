// A job's audit trail, and the webhooks that told of it.

import { get, post } from "../../lib/api.js";
import { h, update } from "../../lib/dom.js";
import { clock, duration, moment, sentence, visible } from "../../lib/format.js";
import { describe, kindOf } from "../../lib/outcomes.js";
import { poll } from "../../lib/page.js";
import { action, toast } from "../../parts/actions.js";
import { badge, table } from "../../parts/blocks.js";
import { empty, later } from "../../parts/states.js";
import { block } from "../../parts/text.js";

const tones = { killed: "limit", egress_denied: "bad", requeued: "limit", claimed: "busy" };

export function timelineTab(job) {
  const render = (signal) => later(async () => {
    const list = h("ol.timeline");
    await poll(signal, 2000, async () => {
      const { events } = await get(`jobs/${job.id}/audit`, {}, signal);
      update(list, events.map((event) => entry(event, events[0].time)));
      return job.state !== "done";
    });
    return list;
  });
  return { id: "timeline", label: "Timeline", render };
}

function entry({ kind, time, actor, attempt, detail = {} }, start) {
  const tone = kind === "finished" ? describe(kindOf(detail)).tone : (tones[kind] ?? "off");
  const { usage, ...rest } = detail; // The page shows it already.
  return h("li", { "data-tone": tone },
    h(".event-head",
      h("b", sentence(kind)), h("span.muted", actor, attempt > 1 && ` · attempt ${attempt}`),
      h("time.muted", { title: moment(time) }, time === start ? clock(time, true) : `+${duration(Math.max(new Date(time) - new Date(start), 0))}`)),
    h(".event-detail", Object.entries(rest).map(([name, value]) => {
      const text = visible(typeof value === "string" ? value : JSON.stringify(value));
      return h("span", { title: text }, h("span.muted", `${name} `), text.replace(/(sha256:\w{12})\w{52}/, "$1"));
    })));
}

export function deliveriesTab(job, spec, key) {
  const none = () => (spec.webhook
    ? empty("Nothing to deliver yet", "Its webhook is sent when the job is done.")
    : empty("No webhook", "This job did not ask for one."));
  const render = (signal) => later(async () => {
    const list = h(".stack");
    await poll(signal, 2000, async () => {
      const { deliveries } = await get("deliveries", { job_id: job.id }, signal);
      update(list, deliveries.length ? deliveries.map((delivery) => deliveryView(delivery, key)) : none());
      return Boolean(spec.webhook);
    });
    return list;
  });
  return { id: "deliveries", label: "Deliveries", render };
}

function deliveryView(delivery, key) {
  const act = () => post(`deliveries/${delivery.id}/redeliver`).then(() => toast("It will be sent again now."));
  const state = badge(sentence(delivery.state), { pending: "limit", delivered: "good", failed: "bad" }[delivery.state]);
  return block(`${delivery.type} → ${delivery.url}`, h(".actions", state, action({ label: "Redeliver", symbol: "rerun", key, act })),
    delivery.history.length > 0 && table([
      ["Try", "index", (one) => one.try],
      ["Answer", "", (one) => badge(one.status ?? "None", one.error ? "bad" : "good")],
      ["Error", "message", (one) => visible(one.error ?? "")],
      ["Took", "number wide", (one) => duration(one.duration_ms)],
      ["Time", "number muted wide", (one) => moment(one.time)],
    ], delivery.history),
    delivery.next_try_at && h("p.note", `The next try is due on ${moment(delivery.next_try_at)}.`));
}
