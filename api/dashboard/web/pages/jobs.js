import { recall } from "../lib/address.js";
import { fill, h, update } from "../lib/dom.js";
import { describe } from "../lib/outcomes.js";
import { poll } from "../lib/page.js";
import { card, heading } from "../parts/blocks.js";
import { choiceField, searchField } from "../parts/filters.js";
import { listing } from "../parts/listing.js";
import { stallNotice, whyStalled } from "../parts/stall.js";
import { empty } from "../parts/states.js";
import { jobTable, submitted } from "../parts/tables.js";

const choices = [["", "All"], ["running", "Running"], ["queued", "Queued"], ["passed", "Passed"], ["failed", "Failed"]];

/** The query for the jobs that stand like that: a choice above, or a status. */
function filterOf(state) {
  if (state === "running" || state === "queued") return { state };
  if (state === "passed") return { verdict: state };
  return state === "failed" ? { unsuccessful: true } : { status: state };
}

export async function jobsPage({ view, signal, setTitle }) {
  setTitle("Jobs");
  const notice = h("");
  const [list] = await Promise.all([
    listing({ path: "job-summaries", filter: () => ({ search: recall("search"), ...filterOf(recall("state")) }), signal, render }),
    poll(signal, 3000, async () => update(notice, stallNotice(await whyStalled(signal)))),
  ]);
  const state = recall("state");
  const offered = choices.some(([value]) => value === state) ? choices : [...choices, [state, describe(state).label]];
  fill(view,
    heading({ title: "Jobs", actions: [searchField("Name or end of id", signal, list.restart), choiceField("state", "State", offered, list.restart)] }),
    notice, card(null, null, list.element));
}

function render({ jobs, next_cursor }) {
  if (jobs.length) return jobTable(jobs, { last: [submitted] });
  if (next_cursor) return empty("No job matches so far", "The next page searches older ones.");
  if (recall("search") || recall("state")) return empty("No job matches");
  return empty("No jobs yet", "Run a file, and it will appear here.", h("code.command", "kiln exec hello.py"));
}
