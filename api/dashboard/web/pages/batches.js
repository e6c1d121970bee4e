import { fill } from "../lib/dom.js";
import { heading } from "../parts/blocks.js";
import { listing } from "../parts/listing.js";
import { batchTable } from "../parts/tables.js";

export async function batchesPage({ view, signal, setTitle }) {
  setTitle("Batches");
  const list = await listing("batches", {}, signal, ({ batches }) => batchTable(batches));
  fill(view, heading({ title: "Batches" }), list.element);
}
