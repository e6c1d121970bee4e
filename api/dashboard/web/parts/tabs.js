import { fill, h, isInUse, update } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { sleep } from "../lib/page.js";

/**
 * Returns {element, set(all)}. A tab is {id, label, count, render(signal)}, and its signal aborts when another is chosen.
 * set shows the chosen tab or else the first, but waits while the user is busy in the panel.
 */
export function tabs(chosen, { onChoose, signal }) {
  const panel = h(".stack.panel", { role: "tabpanel" });
  const onkeydown = ({ key }) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (move) choose(all.at((all.findIndex((tab) => tab.id === current) + move) % all.length));
  };
  const bar = h(".tabs", { role: "tablist", onkeydown });
  let [all, current, shown] = [[], null, null];

  function drawBar() {
    update(bar, all.map((tab) => h("button", {
      role: "tab", id: `tab-${tab.id}`, "data-key": tab.id, "aria-selected": tab.id === current, tabindex: tab.id === current ? 0 : -1, onclick: () => choose(tab),
    }, tab.label, tab.count > 0 && h("span.count", count(tab.count)))));
  }

  function show(tab) {
    shown?.abort();
    [current, shown] = [tab.id, new AbortController()];
    drawBar();
    panel.setAttribute("aria-labelledby", `tab-${tab.id}`);
    fill(panel, tab.render(AbortSignal.any([signal, shown.signal])));
  }

  function choose(tab) {
    show(tab);
    bar.querySelector("[aria-selected=true]").focus();
    onChoose((chosen = tab.id));
  }

  function set(latest) {
    all = latest;
    if (!isInUse(panel) || !all.some((tab) => tab.id === current)) return show(all.find((tab) => tab.id === chosen) ?? all[0]);
    drawBar();
    showOnceIdle(shown.signal);
  }

  async function showOnceIdle(replaced) {
    while (isInUse(panel) && !replaced.aborted && !signal.aborted) await sleep(1000);
    if (!replaced.aborted && !signal.aborted) show(all.find((tab) => tab.id === current));
  }
  return { element: h("section.card", bar, panel), set };
}
