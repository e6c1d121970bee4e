import { getExact, remove } from "../lib/api.js";
import { fill, h, update } from "../lib/dom.js";
import { bytes, count, duration, moment, nameOf, visible } from "../lib/format.js";
import { poll } from "../lib/page.js";
import { action, confirmed } from "../parts/actions.js";
import { callout, card, facts, heading, when } from "../parts/blocks.js";
import { snapshotList } from "../parts/snapshots.js";
import { sandboxBadge } from "../parts/tables.js";
import { processesCard } from "./sandbox/processes.js";

export async function sandboxPage({ view, id, key, signal, setTitle }) {
  const [top, details, processes] = [h(".stack"), h("aside.stack"), processesCard(id, key, signal)];
  const snapshots = await snapshotList({ sandbox_id: id }, key, signal);
  await poll(signal, 2000, async () => {
    const sandbox = await getExact(`sandboxes/${id}`, {}, signal);
    setTitle(nameOf(sandbox, "Sandbox"));
    update(top, header(sandbox, key), callout(sandbox.message ?? sandbox.waiting, sandbox.state === "done" ? "off" : "limit"));
    update(details, card("Sandbox", h("a", { href: `#/jobs/${id}?tab=timeline` }, "Timeline"), factsOf(sandbox)));
    processes.note(sandbox);
    return sandbox.state !== "done";
  });
  fill(view, top, h(".job", h(".stack", processes.element, card("Snapshots", null, snapshots)), details), processes.terminal);
}

function header(sandbox, key) {
  const title = nameOf(sandbox, "Sandbox");
  const act = async () => {
    if (await confirmed("Close this sandbox?", `${title} will end, with its processes and files.`, "Close the sandbox")) await remove(`sandboxes/${sandbox.id}`);
  };
  return heading({
    title, trail: [["Sandboxes", "#/sandboxes"]], status: sandboxBadge(sandbox),
    subtitle: [h("span.mono", sandbox.id), " · submitted ", when(sandbox.created_at)],
    actions: sandbox.state !== "done" && action({ label: "Close", symbol: "cancel", danger: true, key, act }),
  });
}

const factsOf = ({ image, user, workdir, worker, limits, idle_seconds, expires_at, finished_at }) => facts([
  ["Image", visible(image)], ["User", visible(user ?? "")], ["Directory", visible(workdir ?? "")], ["Worker", worker],
  ["Memory", bytes(limits.memory_mb * 2 ** 20)], ["CPUs", count(limits.cpus)], ["Ends when idle for", duration(1000 * idle_seconds)],
  ["Ends by", expires_at && moment(expires_at)], ["Ended", finished_at && moment(finished_at)],
]);
