import { recall } from "../lib/address.js";
import { fill } from "../lib/dom.js";
import { card, heading } from "../parts/blocks.js";
import { searchField } from "../parts/filters.js";
import { listing } from "../parts/listing.js";
import { empty } from "../parts/states.js";
import { batchTable } from "../parts/tables.js";

export async function batchesPage({ view, signal, setTitle }) {
  setTitle("Batches");
  const render = ({ batches }) => (!batches.length && recall("search") ? empty("No batch matches") : batchTable(batches));
  const list = await listing({ path: "batches", filter: () => ({ search: recall("search") }), signal, render });
  fill(view, heading({ title: "Batches", actions: searchField("Name or end of id", signal, list.restart) }), card(null, null, list.element));
}
