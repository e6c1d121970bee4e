// Signs in, and shows the page that the address names.

import { keepScroll } from "./lib/address.js";
import { get, hasKey, onRefusedKey, setKey } from "./lib/api.js";
import { fill } from "./lib/dom.js";
import { mayPass, retryPause, sleep } from "./lib/page.js";
import { applyTheme } from "./lib/theme.js";
import { batchPage } from "./pages/batch.js";
import { batchesPage } from "./pages/batches.js";
import { findPage } from "./pages/find.js";
import { imagesPage } from "./pages/images.js";
import { jobPage } from "./pages/job.js";
import { jobsPage } from "./pages/jobs.js";
import { overviewPage } from "./pages/overview.js";
import { sandboxPage } from "./pages/sandbox.js";
import { sandboxesPage } from "./pages/sandboxes.js";
import { signIn } from "./pages/signin.js";
import { snapshotsPage } from "./pages/snapshots.js";
import { workersPage } from "./pages/workers.js";
import { shell } from "./parts/shell.js";
import { empty, failure, loading } from "./parts/states.js";

// A page is called with {view, id, query, key, signal, setTitle}. Its signal aborts when the user leaves.
const pages = [
  [/^\/?$/, overviewPage],
  [/^\/batches$/, batchesPage],
  [/^\/batches\/([\w-]+)$/, batchPage],
  [/^\/jobs$/, jobsPage],
  [/^\/jobs\/([\w-]+)$/, jobPage],
  [/^\/sandboxes$/, sandboxesPage],
  [/^\/sandboxes\/([\w-]+)$/, sandboxPage],
  [/^\/snapshots$/, snapshotsPage],
  [/^\/images$/, imagesPage],
  [/^\/workers$/, workersPage],
  [/^\/find$/, findPage],
];

let visit = new AbortController();

async function show(frame, key) {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  const [path, query] = location.hash.slice(1).split("?");
  const [pattern, page] = pages.find(([pattern]) => pattern.test(path)) ?? [];
  const view = frame.open(path);
  const setTitle = (title) => (document.title = `${title} · kiln`);
  if (!page) {
    setTitle("Not found");
    return fill(view, empty("There is no such page", "Choose one from the bar above."));
  }
  fill(view, loading());
  try {
    await page({ view, id: path.match(pattern)[1], query: new URLSearchParams(query), key, signal, setTitle });
    if (!signal.aborted) keepScroll(signal);
  } catch (error) {
    if (signal.aborted) return;
    fill(view, failure(error, () => show(frame, key)));
    if (mayPass(error)) sleep(retryPause).then(() => signal.aborted || show(frame, key));
  }
}

// Loading the page anew leaves nothing of the tenant's in memory.
function signOut() {
  setKey("");
  location.reload();
}

async function start() {
  applyTheme();
  history.scrollRestoration = "manual";
  let key, refusal;
  if (hasKey()) key = await get("key").catch((error) => void (refusal = error));
  if (refusal && refusal.status !== 401) return fill(document.body, failure(refusal, start));
  key ??= await signIn(refusal?.message);
  onRefusedKey(() => location.reload());
  const frame = shell(key, signOut);
  addEventListener("hashchange", () => show(frame, key));
  show(frame, key);
}

start();
