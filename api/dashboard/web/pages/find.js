import { call } from "../lib/api.js";
import { fill } from "../lib/dom.js";
import { empty } from "../parts/states.js";

/** Goes on to the job or the batch that has an id. */
export async function findPage({ view, query, signal, setTitle }) {
  setTitle("Find");
  const id = query.get("id") ?? "";
  for (const kind of /^[\w-]+$/.test(id) ? ["batches", "jobs"] : []) {
    try {
      await call(`${kind}/${id}`, { method: "HEAD", signal });
      return location.replace(`#/${kind}/${id}`);
    } catch (error) {
      if (error.status !== 404) throw error;
    }
  }
  fill(view, empty("No job or batch has that id", "Paste the whole id. It may also be another tenant's, or have passed its retention."));
}
