// Webhook deliveries, with their tries.

import { post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { duration, moment, sentence, shortID, visible } from "../lib/format.js";
import { action, toast } from "./actions.js";
import { badge, table } from "./blocks.js";
import { block } from "./text.js";

/** With linked, a job's delivery links to that job. */
export function deliveryView(delivery, key, linked) {
  const act = () => post(`deliveries/${delivery.id}/redeliver`).then(() => toast("It will be sent again now."));
  const state = badge(sentence(delivery.state), { pending: "limit", delivered: "good", failed: "bad" }[delivery.state]);
  const job = linked && delivery.job_id && h("a.link", { href: `#/jobs/${delivery.job_id}` }, `Job ${shortID(delivery.job_id)}`);
  return h("", { "data-key": delivery.id },
    block(`${delivery.type} → ${delivery.url}`, h(".actions", job, state, action({ label: "Redeliver", symbol: "rerun", key, act })),
      delivery.history.length > 0 && table([
        ["Try", "index", (one) => one.try],
        ["Answer", "", (one) => badge(one.status ?? "None", one.error ? "bad" : "good")],
        ["Error", "message whole", (one) => visible(one.error ?? "")],
        ["Took", "number wide", (one) => duration(one.duration_ms)],
        ["Time", "number muted wide", (one) => moment(one.time)],
      ], delivery.history),
      delivery.next_try_at && h("p.note", `The next try is due on ${moment(delivery.next_try_at)}.`)));
}
