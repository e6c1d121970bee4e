import { call, get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { visible } from "../lib/format.js";
import { kindNamed } from "../lib/outcomes.js";
import { card, heading } from "../parts/blocks.js";
import { empty } from "../parts/states.js";
import { batchTable, jobTable, submitted } from "../parts/tables.js";

const wholeID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

/** Goes on to what a text stands for, or lists the batches and jobs that match it. */
export async function findPage({ view, query, signal, setTitle }) {
  setTitle("Find");
  const search = query.get("text") ?? query.get("id") ?? "";
  for (const kind of wholeID.test(search) ? ["batches", "jobs"] : []) {
    try {
      await call(`${kind}/${search}`, { method: "HEAD", signal });
      return location.replace(`#/${kind}/${search}`);
    } catch (error) {
      if (error.status !== 404) throw error;
    }
  }
  if (kindNamed(search)) return location.replace(`#/jobs?state=${kindNamed(search)}`);

  const [{ batches }, { jobs, next_cursor }] = await Promise.all(["batches", "job-summaries"].map((path) => get(path, { search, limit: 10 }, signal)));
  const [only, another] = [...batches, ...jobs];
  if (only && !another && only.id.endsWith(search.toLowerCase())) return location.replace(`#/${batches.length ? "batches" : "jobs"}/${only.id}`);
  const more = (path, label) => h("a", { href: `#/${path}?${new URLSearchParams({ search })}` }, label);
  fill(view,
    heading({ title: `Matches for “${visible(search)}”` }),
    batches.length > 0 && card("Batches", more("batches", "All matching batches"), h("", batchTable(batches))),
    (jobs.length > 0 || next_cursor) && card("Jobs", more("jobs", "All matching jobs"),
      h("", jobs.length ? jobTable(jobs, { last: [submitted] }) : empty("No recent job matches", "The link above searches older ones."))),
    !only && !next_cursor && empty("Nothing matches", "Give a part of a name, the last 8 characters of an id, or a word such as failed."));
}
