import { get, setKey } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";

/** Asks for a key until it gets one that may read, and resolves to its description. */
export function signIn(firstFault) {
  setKey("");
  document.title = "Sign in · kiln";
  const input = h("input", { id: "key", type: "password", required: true, placeholder: "kiln_…", autocomplete: "current-password" });
  const fault = h("p.fault", { role: "alert" }, firstFault);
  const form = h("form.card.sign-in",
    h("img", { src: "logo.svg", alt: "", width: 44, height: 44 }),
    h("h1", "Sign in to kiln"),
    h("label", { for: "key" }, "API key"), input, fault,
    h("button.button.primary", "Sign in"),
    h("p.muted", "Use ", h("code", "KILN_TOKEN"), " from the file that ", h("code", "kiln up"), " writes, or make a key with ",
      h("code", "kiln key create"), ". It is kept until this tab closes."));
  fill(document.body, h("main.centred", form));
  input.focus();

  return new Promise((resolve) => {
    form.onsubmit = async (event) => {
      event.preventDefault();
      try {
        resolve(await check(input.value.trim().replace(/^KILN_TOKEN=/, "")));
      } catch (error) {
        setKey("");
        fill(fault, error.message);
        input.select();
      }
    };
  });
}

async function check(token) {
  if (!/^[!-~]+$/.test(token)) throw new Error("That is not an API key.");
  setKey(token);
  const key = await get("key");
  if (!key.scopes.some((scope) => scope === "read" || scope === "admin")) throw new Error("This key lacks the scope read.");
  return key;
}
