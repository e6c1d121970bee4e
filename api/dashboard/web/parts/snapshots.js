import { remove } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, moment, nameOf, shortID } from "../lib/format.js";
import { action, confirmed } from "./actions.js";
import { table, when } from "./blocks.js";
import { listing } from "./listing.js";
import { empty } from "./states.js";

/** Resolves to a list of the snapshots that a query picks. */
export async function snapshotList(query, key, signal) {
  const discard = async (snapshot) => {
    const consequence = `No job can start from ${nameOf(snapshot, "Snapshot")} afterwards. If a paused E2B sandbox is kept in it, that cannot resume.`;
    if (!(await confirmed("Delete this snapshot?", consequence, "Delete the snapshot"))) return;
    await remove(`snapshots/${snapshot.id}`);
    list.reload();
  };
  const render = ({ snapshots }) => (!snapshots.length ? empty("No snapshots", "A snapshot keeps a held sandbox, for jobs to start from.") : table([
    ["Snapshot", "name whole", (snapshot) => [h("b", nameOf(snapshot, "Snapshot")), h(".mono.muted", snapshot.id)]],
    !query.sandbox_id && ["Of sandbox", "mono wide", ({ sandbox_id }) => h("a.link", { href: `#/sandboxes/${sandbox_id}` }, shortID(sandbox_id))],
    ["Keeps", "wide", (snapshot) => (snapshot.processes ? "Files and processes" : "Files")],
    ["Size", "number", (snapshot) => bytes(snapshot.bytes)],
    ["Taken", "number wide muted", (snapshot) => when(snapshot.created_at)],
    !query.sandbox_id && ["Expires", "number wide muted", (snapshot) => moment(snapshot.expires_at)],
    ["", "number", (snapshot) => action({ label: "Delete", danger: true, key, act: () => discard(snapshot) })],
  ].filter(Boolean), snapshots.map((snapshot) => ({ ...snapshot, id: snapshot.snapshot }))));
  const list = await listing({ path: "snapshots", filter: () => query, signal, render });
  return list.element;
}
