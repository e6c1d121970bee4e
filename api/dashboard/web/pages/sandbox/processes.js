// A held sandbox's live processes. Asking for them wakes a paused sandbox and keeps an idle one open, so they are not polled.

import { recall, remember } from "../../lib/address.js";
import { get, send } from "../../lib/api.js";
import { fill, h, update } from "../../lib/dom.js";
import { commandLine, visible } from "../../lib/format.js";
import { action, confirmed, maySubmit } from "../../parts/actions.js";
import { badge, card, outcomeBadge, table, when } from "../../parts/blocks.js";
import { empty, failure } from "../../parts/states.js";
import { terminalSize, terminalView } from "../../parts/terminal.js";

// Not every image has bash.
const shell = { command: ["sh", "-c", "command -v bash >/dev/null && exec bash || exec sh"], env: { TERM: "xterm" }, terminal: terminalSize };

/** Returns {element, terminal, note(sandbox)}. Call note with each new description of the sandbox. */
export function processesCard(id, key, signal) {
  const path = `sandboxes/${id}/processes`;
  const [list, buttons, terminal] = [h(""), h(".actions"), h("")];
  let [attached, loaded, open] = [null, false, false];

  async function refresh() {
    loaded = true;
    try {
      const { processes } = await get(path, {}, signal);
      update(list, processes.length ? processTable(processes) : empty("No process has been started", "The sandbox's steps are in its timeline."));
      const wanted = processes.find(({ pid }) => String(pid) === recall("pid"));
      if (wanted && !attached) attach(wanted);
    } catch (error) {
      if (open) fill(list, failure(error, refresh));
    }
  }

  function attach(process) {
    if (signal.aborted) return;
    attached?.abort();
    attached = new AbortController();
    remember("pid", process.pid);
    fill(terminal, terminalView(`${path}/${process.pid}`, process, AbortSignal.any([signal, attached.signal]), refresh));
  }

  const kill = async ({ pid }) => {
    if (!(await confirmed(`Kill process ${pid}?`, "All that it has started ends too.", "Kill the process"))) return;
    await send(`${path}/${pid}/signal`, { signal: "SIGKILL" });
    await refresh();
  };
  const processTable = (processes) => table([
    ["PID", "index", (process) => process.pid],
    ["Command", "name mono whole", (process) => visible(commandLine(process.command))],
    ["State", "", (process) => (process.status === "runtime_error" ? badge(process.signal ?? `Exit code ${process.exit_code}`, "error") : outcomeBadge(process))],
    ["Started", "number wide muted", (process) => when(process.started_at)],
    ["", "number", (process) => h(".actions",
      action({ label: "Attach", act: () => attach(process) }),
      process.state === "running" && action({ label: "Kill", danger: true, act: () => kill(process) }))],
  ], processes, (process) => process.pid);
  const openShell = async () => {
    attach(await (await send(path, shell)).json());
    await refresh();
  };

  function note({ state, paused }) {
    open = state === "running" && maySubmit(key);
    update(buttons, open && [action({ label: "Refresh", symbol: "rerun", act: refresh }), action({ label: "Open a terminal", symbol: "plus", act: openShell })]);
    if (!maySubmit(key)) update(list, empty("This key lacks the scope submit", "Processes need it."));
    else if (!open) update(list, empty(state === "done" ? "The sandbox has ended" : "The sandbox is not open yet"));
    else if (!loaded && paused) update(list, empty("The sandbox is paused", "Refresh resumes it."));
    else if (!loaded) refresh();
  }
  return { element: card("Processes", buttons, list), terminal, note };
}
