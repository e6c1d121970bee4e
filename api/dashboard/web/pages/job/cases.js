// A job's cases, and the tests of its JUnit report.

import { caseOf } from "../../lib/contents.js";
import { fill, h } from "../../lib/dom.js";
import { count, duration, sentence, visible } from "../../lib/format.js";
import { isGood, kindOf } from "../../lib/outcomes.js";
import { badge, outcomeBadge } from "../../parts/blocks.js";
import { later } from "../../parts/states.js";
import { contentView, textView } from "../../parts/text.js";
import { comparisonViews, streamViews } from "./output.js";

const rowsAtOnce = 100;

export function casesTab(job, spec) {
  const render = (signal) => [
    rows(job.cases.map((run, index) => ({
      good: isGood(kindOf(run)), status: () => outcomeBadge(run), name: run.name || `Case ${index + 1}`, ms: run.usage.wall_ms, message: run.message,
      details: () => later(async () => caseViews(run, await caseOf(job, index, signal), spec, signal)),
    }))),
    job.cases.length < job.cases_total && h("p.note", `${count(job.cases_total - job.cases.length)} more did not run.`),
  ];
  return job.cases?.length > 0 && { id: "cases", label: "Cases", count: job.cases.length, render };
}

async function caseViews(run, given, spec, signal) {
  const json = (value) => JSON.stringify(value) ?? "";
  return [
    kindOf(run) === "failed" && (await comparisonViews(run, given, spec, signal)),
    spec.entry_point && textView("Call", `${spec.entry_point}(${(given.call ?? []).map(json).join(", ")})`),
    "expected" in given && textView("Expected", json(given.expected)),
    "returned" in run && textView("Returned", json(run.returned)),
    given.args && textView("Arguments", json(given.args)),
    contentView("stdin", given.stdin, signal),
    contentView("Expected stdout", given.expected_stdout, signal),
    streamViews(run),
  ];
}

export function reportTab({ report }) {
  const tones = { passed: "good", failed: "bad", skipped: "off" };
  const render = () => rows(report.tests.map((test) => ({
    good: test.outcome !== "failed", status: () => badge(sentence(test.outcome), tones[test.outcome]), name: test.id, ms: 1000 * test.seconds,
    details: () => (test.message ? textView("Message", test.message) : h("p.note", "The report says no more of it.")),
  })));
  return report?.tests.length > 0 && { id: "tests", label: "Tests", count: report.tests.length, render };
}

// These rows unfold, and then show their names and messages whole. In a long list the failed ones come first, and the first failed one is open.
function rows(items) {
  if (items.length > 20) items = [...items.filter((item) => !item.good), ...items.filter((item) => item.good)];
  const firstBad = items.find((item) => !item.good);
  const list = h(".rows");
  const more = h("button.button", { onclick: () => extend() });
  function extend() {
    const from = list.children.length;
    list.append(...items.slice(from, from + rowsAtOnce).map((item) => row(item, item === firstBad)));
    more.hidden = list.children.length === items.length;
    fill(more, `Show more (${count(items.length - list.children.length)} left)`);
  }
  extend();
  return [list, more];
}

function row({ status, name, message, ms, details }, open) {
  const element = h("details", { open },
    h("summary", status(), h("b", visible(name)), h("span.message", visible(message ?? "")), h("span.muted", duration(ms))));
  element.addEventListener("toggle", () => element.append(h(".stack", details())), { once: true });
  return element;
}
