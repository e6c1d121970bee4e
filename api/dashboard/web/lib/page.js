// What a page needs to stay up to date and to keep its place.

/** Sends a "change" whose detail is the error that keeps the page stale, or null. */
export const connection = new EventTarget();

export const report = (error) => connection.dispatchEvent(new CustomEvent("change", { detail: error }));

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Runs refresh now, and throws if that fails. Then it repeats it in the background while the tab
 * is visible, until signal aborts or refresh returns false. A number that it returns is the next pause.
 */
export async function poll(signal, milliseconds, refresh) {
  let next = await refresh();
  (async () => {
    while (next !== false) {
      await sleep(typeof next === "number" ? next : milliseconds);
      if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
      if (signal.aborted) return;
      try {
        next = await refresh();
        report(null);
      } catch (error) {
        if (signal.aborted) return;
        next = Math.max(milliseconds, 2000);
        report(error);
      }
    }
  })();
}

/** Notes a page's own state in the address, so that reloading and going back keep it. */
export function remember(name, value) {
  const [path, text] = location.hash.split("?");
  const query = new URLSearchParams(text);
  if (value) query.set(name, value);
  else query.delete(name);
  history.replaceState(null, "", (path || "#/") + (query.size ? `?${query}` : ""));
}
