// Follows the events of a job or a process.

import { call, linesOf } from "./api.js";
import { mayPass, sleep } from "./page.js";

/**
 * Calls handle with each event up to "done", or until signal aborts. After a break it calls onBreak, and goes on where it was.
 * It throws only a refusal that will not pass.
 */
export async function follow(path, signal, handle, onBreak) {
  for (let cursor = ""; !signal.aborted; await sleep(1000)) {
    try {
      for await (const line of linesOf(await call(path, { query: { cursor }, signal }))) {
        if (!line.startsWith("data: ")) continue;
        const event = JSON.parse(line.slice("data: ".length));
        cursor = event.cursor;
        handle(event);
        if (event.type === "done") return;
      }
    } catch (error) {
      if (error.status && !mayPass(error)) throw error;
    }
    onBreak?.();
  }
}
