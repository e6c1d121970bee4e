import { fill, h, update } from "../lib/dom.js";
import { remember } from "../lib/page.js";
import { heading, segments, when } from "../parts/blocks.js";
import { listing } from "../parts/listing.js";
import { empty } from "../parts/states.js";
import { jobTable } from "../parts/tables.js";

const states = [["", "All"], ["running", "Running"], ["queued", "Queued"]];

export async function jobsPage({ view, query, signal, setTitle }) {
  setTitle("Jobs");
  let [state] = states.find(([name]) => name === query.get("state")) ?? states[0];
  const list = await listing("jobs", { state }, signal, ({ jobs }) => {
    if (jobs.length) return jobTable(jobs, { last: [["Submitted", "number wide muted", (job) => when(job.created_at)]] });
    return state ? empty(`No job is ${state}`) : empty("No jobs yet", "Run a file, and it will appear here.", h("code.command", "kiln exec hello.py"));
  });
  const top = h("");
  const drawTop = () => update(top, heading({ title: "Jobs", actions: segments("State", states, state, choose) }));
  function choose(chosen) {
    remember("state", (state = chosen));
    list.filter({ state });
    drawTop();
  }
  drawTop();
  fill(view, top, list.element);
}
