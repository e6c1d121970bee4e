// Why the tenant's queue does not move.

import { get } from "../lib/api.js";
import { callout } from "./blocks.js";

export const stallNotice = (reason) => callout(reason && `Waiting: ${reason}.`, "limit");

/** Resolves to a reason why some of the tenant's jobs wait, or to nothing. */
export const whyStalled = async (signal) => (await get("activity", { range: "5m" }, signal)).waiting;

let latest = { until: 0 };

/** Like whyStalled, for a reason that holds for every job. It asks at most every three seconds. */
export async function whyAllStalled(signal) {
  if (Date.now() > latest.until) latest = { ...(await get("activity", { range: "5m" }, signal)), until: Date.now() + 3000 };
  return latest.all_waiting && latest.waiting;
}
