// What a job printed and left behind.

import { download, save } from "../../lib/api.js";
import { caseOf, fromBase64, maxShown, textOf } from "../../lib/contents.js";
import { h, isInUse, update } from "../../lib/dom.js";
import { follow } from "../../lib/events.js";
import { bytes, visible } from "../../lib/format.js";
import { callout, table } from "../../parts/blocks.js";
import { linesView, mismatchView } from "../../parts/mismatch.js";
import { empty, later } from "../../parts/states.js";
import { contentView, downloadButton, keepingEnd, textView } from "../../parts/text.js";

export function outputTab(job, spec) {
  const finished = () => {
    const views = [
      job.setup_output && textView("Set-up output", job.setup_output, { fromEnd: true }),
      job.compile_output && textView("Compiler output", job.compile_output),
      ...streamViews(job),
    ];
    if (views.some(Boolean)) return views;
    if (job.cases?.length) return empty("Its output is in its cases");
    return empty("No output", wasDropped(job, spec) ? `The job asked to keep none, with output: ${spec.output}.` : "The job printed nothing.");
  };
  return { id: "output", label: "Output", render: (signal) => (job.state === "done" ? finished() : liveOutput(job, signal)) };
}

const wasDropped = (run, spec) => spec.output === "none" || (spec.output === "failed" && run.status === "ok" && run.verdict !== "failed");

/** The streams of a job or a case. */
export function streamViews(run) {
  const view = (name) => {
    const exact = run[`${name}_base64`];
    return run[name] && textView(name, run[name], { fromEnd: name === "stderr", download: () => save(exact ? fromBase64(exact) : run[name], name) });
  };
  return [view("stdout"), view("stderr"), run.truncated && callout(run.artifacts_left_out ? "Artifacts were left out, and output may have been cut off too." : "Some output was cut off at its limit.", "limit")];
}

// It keeps the end of each stream, which is where a running job is. While the user is reading, it drops nothing until it must.
function liveOutput(job, signal) {
  const place = h(".stack", empty("No output yet", "It appears here while the job runs."));
  const streams = { stdout: "", stderr: "" };
  let drawing = false;
  const draw = () => {
    drawing = false;
    const before = [...place.querySelectorAll(".text")];
    keepingEnd(before, () => update(place, Object.entries(streams).map(([name, text]) => text && h("", { "data-key": name }, textView(name, text)))));
    for (const box of place.querySelectorAll(".text")) if (!before.includes(box)) box.scrollTop = box.scrollHeight;
  };
  follow(`jobs/${job.id}/events`, signal, ({ type, text }) => {
    if (type === "restart") streams.stdout = streams.stderr = "";
    else if (type in streams) streams[type] += text;
    else return;
    if (streams[type]?.length > maxShown / 2) streams[type] = streams[type].slice(isInUse(place) ? -maxShown : -maxShown / 4);
    if (!drawing) drawing = Boolean(requestAnimationFrame(draw));
  }).catch(() => {}); // The page's own polling tells the user of a job that is gone.
  return place;
}

/** How the stdout of a job or a case differs from what its case expects, as far as that can be shown truly. */
export async function comparisonViews(run, given, spec, signal) {
  const compared = given.expected_stdout != null && !wasDropped(run, spec);
  return [run.mismatch && mismatchView(run.mismatch), compared && linesView(await textOf(given.expected_stdout, signal), run, spec)].filter(Boolean);
}

export function differenceTab(job, spec) {
  if (job.status !== "ok" || job.verdict !== "failed" || spec.expected_stdout == null || job.cases || wasDropped(job, spec)) return null;
  const load = async (signal) => {
    const given = await caseOf(job, 0, signal);
    const views = await comparisonViews(job, given, spec, signal);
    return views.length > 1 ? views : [views, contentView("Expected stdout", given.expected_stdout, signal), streamViews(job)];
  };
  return { id: "difference", label: "Difference", render: (signal) => later(() => load(signal)) };
}

export function artifactsTab({ id, artifacts = [], artifacts_left_out }) {
  const fetchFile = ({ path }) => download(`jobs/${id}/artifacts/${encodeURIComponent(path)}`, path.split("/").at(-1));
  return (artifacts.length > 0 || artifacts_left_out) && {
    id: "artifacts", label: "Artifacts", count: artifacts.length,
    render: () => [
      artifacts_left_out && callout("Files were left out. A job keeps at most 1,000 files and 64 MiB, and none if its sandbox dies.", "limit"),
      artifacts.length > 0 && table([
        ["File", "name mono whole", (file) => visible(file.path)],
        ["SHA-256", "mono muted wide", (file) => h("span", { title: file.sha256 }, file.sha256.slice(0, 12))],
        ["Size", "number", (file) => bytes(file.size)],
        ["", "number", (file) => downloadButton(() => fetchFile(file))],
      ], artifacts),
    ],
  };
}
