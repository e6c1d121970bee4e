// The bar and the frame around every page.

import { fill, h } from "../lib/dom.js";
import { connection } from "../lib/page.js";
import { toggleTheme } from "../lib/theme.js";
import { icon } from "./icons.js";

const sections = [
  ["/", "Overview"], ["/batches", "Batches"], ["/jobs", "Jobs"],
  ["/sandboxes", "Sandboxes"], ["/snapshots", "Snapshots"], ["/images", "Images"], ["/workers", "Workers"],
];

/** Takes over the document. Its open(path) returns the element for a new page to fill. */
export function shell(key, signOut) {
  const links = sections.map(([path, label]) => h("a", { href: `#${path}` }, label));
  const search = h("input", { type: "search", placeholder: "Find", "aria-label": "Find a job or a batch by its name, id or result", maxlength: 1024, spellcheck: "false" });
  const find = (event) => {
    event.preventDefault();
    if (search.value.trim()) location.hash = `/find?${new URLSearchParams({ text: search.value.trim() })}`;
    search.value = "";
  };
  const stale = h(".stale", { role: "status" });
  const main = h("main", { tabindex: -1 });
  fill(document.body,
    h("header.bar", h(".bar-inner",
      h("a.brand", { href: "#/" }, h("img", { src: "logo.svg", alt: "", width: 26, height: 26 }), "kiln"),
      h("nav", { "aria-label": "Sections" }, links),
      h("form.search", { role: "search", onsubmit: find }, icon("search"), search, h("kbd", "/")),
      h("span.tenant", { title: `Tenant ${key.tenant}, key ${key.id}` }, key.tenant),
      h("button.icon-button", { onclick: toggleTheme, title: "Light or dark", "aria-label": "Switch between light and dark" }, icon("theme")),
      h("button.icon-button", { onclick: signOut, title: "Sign out", "aria-label": "Sign out" }, icon("leave")))),
    stale, main);

  connection.addEventListener("change", ({ detail: error }) => {
    const text = error ? `${error.message} This page may be out of date; trying again.` : "";
    if (stale.textContent !== text) stale.textContent = text;
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input, textarea") || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    search.focus();
  });

  return {
    open(path) {
      const section = `/${path.split("/")[1] ?? ""}`;
      links.forEach((link, i) => link.setAttribute("aria-current", sections[i][0] === section ? "page" : "false"));
      const view = h(".page");
      fill(stale);
      fill(main, view);
      main.focus({ preventScroll: true });
      scrollTo(0, 0);
      return view;
    },
  };
}
