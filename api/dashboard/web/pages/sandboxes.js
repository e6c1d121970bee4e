import { recall } from "../lib/address.js";
import { fill, h } from "../lib/dom.js";
import { moment, nameOf, visible } from "../lib/format.js";
import { card, heading, table } from "../parts/blocks.js";
import { choiceField } from "../parts/filters.js";
import { listing } from "../parts/listing.js";
import { empty } from "../parts/states.js";
import { sandboxBadge, submitted } from "../parts/tables.js";

export async function sandboxesPage({ view, signal, setTitle }) {
  setTitle("Sandboxes");
  const list = await listing({ path: "sandboxes", filter: () => ({ state: recall("state") }), signal, render });
  const states = choiceField("state", "State", [["", "All"], ["running", "Open"], ["queued", "Queued"]], list.restart);
  fill(view, heading({ title: "Sandboxes", actions: states }), card(null, null, list.element));
}

function render({ sandboxes }) {
  if (!sandboxes.length) return empty("No held sandboxes", "An agent keeps one open across its steps.", h("code.command", "kiln shell"));
  return table([
    ["Sandbox", "name", (sandbox) => h("a.row-link", { href: `#/sandboxes/${sandbox.id}` }, nameOf(sandbox, "Sandbox"))],
    ["State", "result", sandboxBadge],
    ["Image", "message wide", (sandbox) => visible(sandbox.image)],
    ["Ends by", "number wide muted", (sandbox) => (sandbox.expires_at ? moment(sandbox.expires_at) : "–")],
    submitted,
  ], sandboxes);
}
