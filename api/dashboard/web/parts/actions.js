// Buttons that change or fetch something, and say when that fails.

import { h } from "../lib/dom.js";
import { icon } from "./icons.js";

export const maySubmit = (key) => key.scopes.some((scope) => scope === "submit" || scope === "admin");

/** A button that runs act once at a time, and once for a double click. With a key that may not submit, it is disabled and says why. */
export function action({ label, symbol, act, key, danger }) {
  const refused = key && !maySubmit(key);
  const onclick = async ({ currentTarget: button, detail: clicks }) => {
    if (button.inProgress || clicks > 1) return;
    button.inProgress = true;
    try {
      await act();
    } catch (error) {
      toast(error.message, "bad");
    } finally {
      button.inProgress = false;
    }
  };
  const title = refused ? "This key lacks the scope submit" : null;
  return h(danger ? "button.button.danger" : "button.button", { onclick, disabled: Boolean(refused), title }, symbol && icon(symbol), label);
}

/** Resolves to whether the user agreed. Leaving the page is a no, since the question was about that page. */
export function confirmed(question, consequence, verb) {
  const dialog = h("dialog", { "aria-label": question },
    h("h2", question), h("p", consequence),
    h(".actions",
      h("button.button", { onclick: () => dialog.close(), autofocus: true }, "Go back"),
      h("button.button.primary", { onclick: () => dialog.close("yes") }, verb)));
  document.body.append(dialog);
  dialog.showModal();
  const dismiss = () => dialog.close();
  addEventListener("hashchange", dismiss);
  return new Promise((resolve) => {
    dialog.onclose = () => {
      removeEventListener("hashchange", dismiss);
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}

export function toast(text, tone = "good") {
  document.querySelector(".toast")?.remove();
  const note = h(".toast", { role: "alert", "data-tone": tone }, text);
  document.body.append(note);
  setTimeout(() => note.remove(), tone === "good" ? 4000 : 10_000);
}
