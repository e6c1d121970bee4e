// A page's state in the address, so that reloading and going back keep it.

function parse() {
  const [path, text] = location.hash.slice(1).split("?");
  return { path: path || "/", query: new URLSearchParams(text) };
}

export const currentPath = () => parse().path;

/** Returns the value that remember has noted, or "". */
export const recall = (name) => parse().query.get(name) ?? "";

/** Notes a value without adding a step to the history. An empty one is removed. */
export function remember(name, value) {
  const { path, query } = parse();
  if (value) query.set(name, value);
  else query.delete(name);
  const address = `#${path}${query.size ? `?${query}` : ""}`;
  if (address !== location.hash) history.replaceState(null, "", address);
}

/** Scrolls to where the page was left, and notes each new position until signal aborts. */
export function keepScroll(signal) {
  const [path, wanted] = [currentPath(), Number(recall("scroll")) || 0];
  // Parts of a page come later, so it tries again as the page grows, until the user takes over.
  const growth = new ResizeObserver(() => scrollTo(0, wanted));
  let restoring = wanted > 0;
  if (restoring) growth.observe(document.body);
  const stopRestoring = () => {
    restoring = false;
    growth.disconnect();
  };
  signal.addEventListener("abort", stopRestoring);
  for (const type of ["wheel", "pointerdown", "keydown"]) addEventListener(type, stopRestoring, { signal, passive: true });

  let timer;
  const note = () => signal.aborted || restoring || path !== currentPath() || remember("scroll", Math.round(scrollY));
  addEventListener("scroll", () => {
    if (restoring && Math.abs(scrollY - wanted) < 1) stopRestoring();
    clearTimeout(timer);
    timer = setTimeout(note, 150);
  }, { signal });
  addEventListener("click", note, { signal, capture: true });
}
