// Placeholders for content that is loading, empty or failed.

import { fill, h } from "../lib/dom.js";

export const loading = () => h(".loading", { role: "status" }, h("span.spinner"), "Loading…");

export const empty = (title, ...advice) => h(".empty", h("h3", title), advice.map((part) => (part instanceof Node ? part : h("p", part))));

export function failure(error, retry) {
  const missing = error.status === 404;
  return h(".empty.failure", { role: "alert" },
    h("h3", missing ? "Not found" : "This could not be loaded"),
    h("p", missing ? "It may be another tenant's, or have passed its retention." : error.message),
    !missing && retry && h("button.button", { onclick: retry }, "Try again"));
}

/** Returns an element that will hold what load resolves to, or why it failed. */
export function later(load) {
  const place = h(".stack");
  const attempt = () => {
    fill(place, loading());
    load().then((content) => fill(place, content), (error) => fill(place, failure(error, attempt)));
  };
  attempt();
  return place;
}
