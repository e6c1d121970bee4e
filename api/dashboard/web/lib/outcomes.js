// The word and the colour for each way that a job can stand. A tone names a colour in theme.css.

import { sentence } from "./format.js";

// In the order of legends and progress bars.
const known = {
  passed: ["Passed", "good"],
  ok: ["OK", "plain"],
  failed: ["Wrong answer", "bad"],
  tests_failed: ["Tests failed", "bad"],
  runtime_error: ["Runtime error", "error"],
  compile_error: ["Compile error", "error"],
  setup_error: ["Set-up error", "error"],
  sandbox_crash: ["Sandbox crash", "error"],
  timeout: ["Timeout", "limit"],
  compile_timeout: ["Compile timeout", "limit"],
  memory_limit: ["Memory limit", "limit"],
  output_limit: ["Output limit", "limit"],
  checker_error: ["Checker error", "ours"],
  infra_error: ["Infra error", "ours"],
  cancelled: ["Cancelled", "off"],
  running: ["Running", "busy"],
  queued: ["Queued", "idle"],
};

/** The kind of a job or a case: its state, else that it passed or its tests failed, else a status that is not ok, else its verdict. */
export function kindOf({ state, status, verdict, tests_failed }) {
  if (state && state !== "done") return state;
  if (tests_failed && (status === "ok" || status === "runtime_error")) return "tests_failed";
  return status === "ok" || verdict === "passed" ? (verdict ?? "ok") : status;
}

/** Returns the state, status or verdict that a text names, by its word or its label. */
export function kindNamed(text) {
  const word = text.toLowerCase();
  const kind = order.find((kind) => word === kind || word === known[kind][0].toLowerCase());
  return kind === "tests_failed" ? "failed" : kind;
}

/** A status that a later version adds is shown by its name. */
export function describe(kind) {
  const [label, tone] = Object.hasOwn(known, kind) ? known[kind] : [sentence(kind), "error"];
  return { label, tone };
}

const order = Object.keys(known);
const rank = (kind) => (order.includes(kind) ? order.indexOf(kind) : order.indexOf("sandbox_crash"));

export const inOrder = (a, b) => rank(a) - rank(b);
export const isGood = (kind) => kind === "passed" || kind === "ok";
