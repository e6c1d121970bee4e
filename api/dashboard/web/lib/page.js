// What a page needs to stay up to date.

/** Sends a "change" whose detail is the error that keeps the page stale, or null. */
export const connection = new EventTarget();

// A page may have several refreshes, and is stale while any fails.
const errors = new Map();

function report(refresh, error) {
  if (error) errors.set(refresh, error);
  else errors.delete(refresh);
  connection.dispatchEvent(new CustomEvent("change", { detail: errors.values().next().value ?? null }));
}

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export const retryPause = 2000;

/** Whether the same request may succeed later. */
export const mayPass = ({ status }) => status === 0 || status === 408 || status === 429 || status >= 500;

/**
 * Runs refresh now, and throws if that fails. Then it repeats it in the background while the tab
 * is visible, until signal aborts or refresh returns false. A number that it returns is the next pause.
 */
export async function poll(signal, milliseconds, refresh) {
  repeat(signal, milliseconds, refresh, await refresh());
}

/** Runs load in the background until it has succeeded once, or signal aborts. */
export function persist(signal, load) {
  repeat(signal, retryPause, () => load().then(() => false), 0);
}

async function repeat(signal, milliseconds, refresh, next) {
  const forget = () => report(refresh, null);
  signal.addEventListener("abort", forget);
  while (next !== false) {
    await sleep(typeof next === "number" ? next : milliseconds);
    if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    if (signal.aborted) return;
    try {
      next = await refresh();
      report(refresh, null);
    } catch (error) {
      if (signal.aborted) return;
      next = Math.max(milliseconds, retryPause);
      report(refresh, error);
    }
  }
  signal.removeEventListener("abort", forget);
}
