// Why the tenant's queue does not move.

import { get } from "../lib/api.js";
import { callout } from "./blocks.js";

export const stallNotice = (reason) => callout(reason && `Queued jobs cannot start: ${reason}.`, "limit");

/** Resolves to a reason why some of the tenant's jobs wait, or to nothing. */
export const whyStalled = async (signal) => (await get("activity", { range: "5m" }, signal)).waiting;
