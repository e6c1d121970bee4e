// What a job printed and left behind.

import { call, download, linesOf, save } from "../../lib/api.js";
import { fromBase64, maxShown, textOf } from "../../lib/contents.js";
import { h, update } from "../../lib/dom.js";
import { bytes, visible } from "../../lib/format.js";
import { sleep } from "../../lib/page.js";
import { callout, table } from "../../parts/blocks.js";
import { differenceView } from "../../parts/difference.js";
import { empty, later } from "../../parts/states.js";
import { downloadButton, textView } from "../../parts/text.js";

export function outputTab(job, spec) {
  const finished = () => {
    const views = [
      job.setup_output && textView("Set-up output", job.setup_output),
      job.compile_output && textView("Compiler output", job.compile_output),
      ...streamViews(job),
    ];
    if (views.some(Boolean)) return views;
    if (job.cases?.length) return empty("Its output is in its cases");
    return empty("No output", wasDropped(job, spec) ? `The job asked to keep none, with output: ${spec.output}.` : "The job printed nothing.");
  };
  return { id: "output", label: "Output", render: (signal) => (job.state === "done" ? finished() : liveOutput(job, signal)) };
}

export const wasDropped = (run, spec) => spec.output === "none" || (spec.output === "failed" && run.status === "ok" && run.verdict !== "failed");

/** The streams of a job or a case. */
export function streamViews(run) {
  const view = (name) => {
    const exact = run[`${name}_base64`];
    return run[name] && textView(name, run[name], { download: () => save(exact ? fromBase64(exact) : run[name], name) });
  };
  return [view("stdout"), view("stderr"), run.truncated && callout("Some output was cut off at its limit.", "limit")];
}

// It keeps the end of each stream, which is where a running job is.
function liveOutput(job, signal) {
  const place = h(".stack", empty("No output yet", "It appears here while the job runs."));
  const streams = { stdout: "", stderr: "" };
  let [cursor, drawing] = ["", false];
  const draw = () => {
    drawing = false;
    const atEnd = [...place.querySelectorAll(".text")].map((box) => box.scrollHeight - box.scrollTop - box.clientHeight < 30);
    update(place, Object.entries(streams).map(([name, text]) => text && textView(name, text)));
    place.querySelectorAll(".text").forEach((box, i) => atEnd[i] !== false && box.scrollTo(0, box.scrollHeight));
  };
  const follow = async () => {
    for await (const line of linesOf(await call(`jobs/${job.id}/events`, { query: { cursor }, signal }))) {
      if (!line.startsWith("data: ")) continue;
      const event = JSON.parse(line.slice("data: ".length));
      cursor = event.cursor;
      if (event.type === "restart") streams.stdout = streams.stderr = "";
      else if (event.type in streams) streams[event.type] = (streams[event.type] + event.text).slice(-maxShown / 4);
      else continue;
      if (!drawing) drawing = Boolean(requestAnimationFrame(draw));
    }
  };
  (async () => {
    // The page's own polling tells the user of an outage.
    while (!signal.aborted && cursor !== "done") await follow().catch(() => {}).then(() => sleep(1000));
  })();
  return place;
}

export function differenceTab(job, spec) {
  if (job.status !== "ok" || job.verdict !== "failed" || spec.expected_stdout == null || wasDropped(job, spec)) return null;
  const load = async (signal) => differenceView(await textOf(spec.expected_stdout, signal), job.stdout, { exact: spec.compare === "exact" });
  return { id: "difference", label: "Difference", render: (signal) => later(() => load(signal)) };
}

export function artifactsTab({ id, artifacts }) {
  const fetchFile = ({ path }) => download(`jobs/${id}/artifacts/${encodeURIComponent(path)}`, path.split("/").at(-1));
  return artifacts?.length > 0 && {
    id: "artifacts", label: "Artifacts", count: artifacts.length,
    render: () => table([
      ["File", "name mono", (file) => visible(file.path)],
      ["SHA-256", "mono muted wide", (file) => h("span", { title: file.sha256 }, file.sha256.slice(0, 12))],
      ["Size", "number", (file) => bytes(file.size)],
      ["", "number", (file) => downloadButton(() => fetchFile(file))],
    ], artifacts),
  };
}
