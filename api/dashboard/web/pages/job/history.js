// A job's audit trail, and the webhooks that told of it.

import { get } from "../../lib/api.js";
import { h, update } from "../../lib/dom.js";
import { clock, duration, moment, sentence, visible } from "../../lib/format.js";
import { describe, kindOf } from "../../lib/outcomes.js";
import { poll } from "../../lib/page.js";
import { deliveryView } from "../../parts/deliveries.js";
import { empty, later } from "../../parts/states.js";

const tones = { killed: "limit", egress_denied: "bad", requeued: "limit", claimed: "busy" };

export function timelineTab(job) {
  const render = (signal) => later(async () => {
    const list = h("ol.timeline");
    await poll(signal, 2000, async () => {
      const { events } = await get(`jobs/${job.id}/audit`, {}, signal);
      update(list, events.map((event) => entry(event, events[0].time)));
      return !events.some((event) => event.kind === "finished" && !event.detail?.step);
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
