// The blocks from which pages are laid out.

import { h } from "../lib/dom.js";
import { ago, moment, visible } from "../lib/format.js";
import { describe, kindOf } from "../lib/outcomes.js";
import { icon } from "./icons.js";

export const badge = (label, tone) => h("span.badge", { "data-tone": tone }, label);

export function outcomeBadge(job) {
  const { label, tone } = describe(kindOf(job));
  return badge(label, tone);
}

export const when = (time) => h("time", { datetime: time, title: moment(time) }, ago(time));

export const callout = (text, tone) => text && h("p.callout", { "data-key": "callout", "data-tone": tone }, visible(text));

/** trail holds [label, address] for each page above this one. */
export function heading({ title, trail = [], status, subtitle, actions }) {
  return h(".heading",
    h(".heading-text",
      trail.length > 0 && h("nav.trail", { "aria-label": "Breadcrumbs" }, trail.map(([label, href]) => h("a", { href }, label))),
      h(".title", h("h1", title), status),
      subtitle && h("p.subtitle", subtitle)),
    h(".actions", actions));
}

export const card = (title, aside, ...content) => h("section.card", title && h(".card-head", h("h2", title), aside), content);

export const stat = (label, value, note) => h(".stat", h(".stat-label", label), h(".stat-value", value), h(".stat-note", note));

/** Pairs without a value are left out. */
export const facts = (pairs) => h("dl.facts", pairs.filter(([, value]) => value != null && value !== "" && value !== false).map(([name, value]) => h("", { "data-key": name }, h("dt", name), h("dd", value))));

/** A column is [title, classes, cell(row)]. With the class "wide", it is dropped on a narrow window, and with "whole" its text wraps. */
export function table(columns, rows, keyOf = (row) => row.id) {
  return h(".table", h("table",
    h("thead", h("tr", columns.map(([title, classes]) => h("th", { class: classes, scope: "col" }, title)))),
    h("tbody", rows.map((row) => h("tr", { "data-key": keyOf(row) }, columns.map(([, classes, cell]) => h("td", { class: classes }, cell(row))))))));
}

/** choices holds [value, label]. */
export function segments(label, choices, chosen, choose) {
  return h(".segments", { role: "group", "aria-label": label },
    choices.map(([value, text]) => h("button", { "aria-pressed": value === chosen, onclick: () => choose(value) }, text)));
}

/** back and forward are absent where there is no such page. */
export function pager(text, back, forward) {
  const step = (label, symbol, go) => h("button.icon-button", { "aria-label": label, "aria-disabled": !go, onclick: go || null }, icon(symbol));
  return (back || forward) && h(".pager", { "data-key": "pager" }, h("span", text), step("Previous page", "left", back), step("Next page", "right", forward));
}
