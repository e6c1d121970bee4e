// Expected and actual output, side by side.

import { align, changedPart } from "../lib/diff.js";
import { h } from "../lib/dom.js";
import { plural, showSpace, visible } from "../lib/format.js";
import { block } from "./text.js";

const [context, maxRows, maxLineLength] = [3, 400, 2000];

/** Unless exact, white space at the ends of lines does not count, as in judging. */
export function differenceView(expected, actual, exact) {
  const [a, b] = [expected, actual].map((text) => linesOf(text, exact));
  const rows = align(a, b);
  const changes = rows.filter((row) => !row.same).length;

  const body = [];
  let skipped = 0;
  const skip = (what) => {
    if (skipped) body.push(h("tr.skipped", h("td", { colspan: 4 }, plural(skipped, what))));
    skipped = 0;
  };
  const isNearChange = (i) => rows.slice(Math.max(i - context, 0), i + context + 1).some((row) => !row.same);
  rows.forEach(({ left, right, same }, i) => {
    if (body.length >= maxRows || !(isNearChange(i) || rows.length <= 20 || (!changes && i < 20))) return skipped++;
    skip("equal line");
    body.push(h("tr", side(left, a[left], b[right], same, "good"), side(right, b[right], a[left], same, "bad")));
  });
  skip(body.length >= maxRows ? "more line" : "equal line");

  return block("Difference", h("span.muted", changes ? `${plural(changes, "line")} ${changes === 1 ? "differs" : "differ"}` : "No line differs"),
    h(".text", { tabindex: 0, role: "region", "aria-label": "Difference" }, h("table.difference",
      h("colgroup", h("col.numbers"), h("col"), h("col.numbers"), h("col")),
      h("thead", h("tr", h("th", { colspan: 2 }, "Expected"), h("th", { colspan: 2 }, "Actual"))),
      h("tbody", body))));
}

function linesOf(text, exact) {
  if (exact) return text.match(/[^\n]*\n|[^\n]+/g) ?? [];
  const trimmed = trimEnd(text);
  return trimmed ? trimmed.split("\n").map(trimEnd) : [];
}

// The judge trims only ASCII's white space.
function trimEnd(text) {
  let end = text.length;
  while (end > 0 && " \t\n\v\f\r".includes(text[end - 1])) end--;
  return text.slice(0, end);
}

function side(index, line, other, same, tone) {
  if (index == null) return [h("td.absent"), h("td.absent")];
  const [before, own, after] = same ? [line, "", ""] : changedPart(line, other ?? "");
  const changed = { "data-tone": same ? null : tone };
  return [
    h("td.line-number", changed, index + 1),
    h("td", changed, shortened(before), own && h("mark", shortened(showSpace(own))), shortened(after)),
  ];
}

const shortened = (text) => visible(text.length > maxLineLength ? `${text.slice(0, maxLineLength / 2)} … ${text.slice(-maxLineLength / 2)}` : text).replace("\n", "");
