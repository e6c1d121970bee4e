import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";

/** A tab is {id, label, count, render(signal)}. Its signal aborts when another is chosen. */
export function tabs(all, chosen, { onChoose, signal }) {
  const panel = h(".stack.panel", { role: "tabpanel" });
  const buttons = all.map((tab, i) =>
    h("button", { role: "tab", id: `tab-${tab.id}`, onclick: () => choose(i) }, tab.label, tab.count > 0 && h("span.count", count(tab.count))));
  let shown;

  function show(index) {
    shown?.abort();
    shown = new AbortController();
    buttons.forEach((button, i) => {
      button.setAttribute("aria-selected", i === index);
      button.tabIndex = i === index ? 0 : -1;
    });
    panel.setAttribute("aria-labelledby", buttons[index].id);
    fill(panel, all[index].render(AbortSignal.any([signal, shown.signal])));
  }

  function choose(index) {
    show(index);
    buttons[index].focus();
    onChoose(all[index].id);
  }

  const onkeydown = ({ key, target }) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (move) choose((buttons.indexOf(target) + move + all.length) % all.length);
  };
  show(Math.max(all.findIndex((tab) => tab.id === chosen), 0));
  return h("section.card", h(".tabs", { role: "tablist", onkeydown }, buttons), panel);
}
