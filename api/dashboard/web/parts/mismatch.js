// Where the judge found the first mismatch in a run's output.

import { fromBase64, maxShown } from "../lib/contents.js";
import { h } from "../lib/dom.js";
import { count, showSpace, visibleBytes } from "../lib/format.js";
import { differenceView } from "./difference.js";
import { block } from "./text.js";

export function mismatchView({ expected, actual }) {
  return block("First mismatch", null, h("table.difference", { "aria-label": "First mismatch" },
    h("thead", h("tr", place("Expected", expected), place("Actual", actual))),
    h("tbody", h("tr", excerpt(expected, "good"), excerpt(actual, "bad")))));
}

const place = (title, { line, offset }) => h("th", `${title}, line ${count(line)}, after ${count(offset)} bytes`);

function excerpt({ before = "", differing = "", after = "", ended }, tone) {
  const [start, own, end] = [before, differing, after].map((part) => visibleBytes(fromBase64(part)));
  const lines = (text) => text.split("\n");
  return h("td", { "data-tone": tone },
    lines(start).slice(-3).join("\n"),
    own ? h("mark", showSpace(own)) : h("mark.nothing", ended ? "end of output" : "end of line"),
    !ended && lines(end).slice(0, 3).join("\n"));
}

/** Returns all the lines that differ, but only where this page would compare them exactly as the judge did. */
export function linesView(expected, run, spec) {
  const byLines = [undefined, "lines", "exact"].includes(spec.compare) && spec.tolerance == null && !spec.ignore_case && !spec.checker && !spec.interactor;
  const whole = !run.truncated && Math.max(expected.length, run.stdout.length) <= maxShown;
  const isText = !run.stdout_base64 && !expected.includes("\ufffd");
  const masked = spec.secrets || spec.setup?.secrets;
  return byLines && whole && isText && !masked && differenceView(expected, run.stdout, spec.compare === "exact");
}
