// Controls whose values are in the address. Each calls onChange once it has noted a new one.

import { recall, remember } from "../lib/address.js";
import { h, update } from "../lib/dom.js";
import { segments } from "./blocks.js";
import { icon } from "./icons.js";

export function searchField(label, signal, onChange) {
  let timer;
  const apply = () => {
    if (signal.aborted) return;
    remember("search", input.value.trim());
    onChange();
  };
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(apply, 250);
  };
  const input = h("input", { type: "search", value: recall("search"), placeholder: label, "aria-label": label, maxlength: 1024, spellcheck: "false", oninput });
  return h(".search", icon("search"), input);
}

/** choices holds [value, label]. */
export function choiceField(name, label, choices, onChange) {
  const element = h("");
  const draw = () => update(element, segments(label, choices, recall(name), (value) => {
    remember(name, value);
    draw();
    onChange();
  }));
  draw();
  return element;
}
