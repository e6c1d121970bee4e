import { fill } from "../lib/dom.js";
import { card, heading } from "../parts/blocks.js";
import { snapshotList } from "../parts/snapshots.js";

export async function snapshotsPage({ view, key, signal, setTitle }) {
  setTitle("Snapshots");
  fill(view, heading({ title: "Snapshots" }), card(null, null, await snapshotList({}, key, signal)));
}
