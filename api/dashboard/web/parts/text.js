// Code and output, always as text.

import { save } from "../lib/api.js";
import { bytesOf, maxShown, textOf } from "../lib/contents.js";
import { h } from "../lib/dom.js";
import { count, visible } from "../lib/format.js";
import { action } from "./actions.js";
import { later } from "./states.js";

export const block = (title, aside, ...content) => h("section.block", h(".block-head", h("h3", visible(title)), aside), content);

export const downloadButton = (act) => action({ label: "Download", symbol: "download", act });

/** With language, the text is code: it gets line numbers and colours. */
export function textView(title, text, { language, download } = {}) {
  const shown = visible(text.slice(0, maxShown).replaceAll("\r\n", "\n").replace(/\n$/, ""));
  const numbers = language != null && h("pre.line-numbers", { "aria-hidden": true }, shown.split("\n").map((_, i) => i + 1).join("\n"));
  return block(title, download && text && downloadButton(download),
    text
      ? h(".text", { tabindex: 0, role: "region", "aria-label": title }, numbers, h(numbers ? "pre" : "pre.wrapped", language ? coloured(shown, language) : shown))
      : h("p.note", "Empty."),
    text.length > maxShown && h("p.note", `Only the first ${count(maxShown)} characters are shown.`));
}

/** A textView of one of a job's inputs. Nothing if it has none. */
export function contentView(title, content, signal, language) {
  const download = async () => save(await bytesOf(content), title.split("/").at(-1));
  return content != null && later(async () => textView(title, await textOf(content, signal), { language, download }));
}

const keywords = `as async await break case catch class const continue def defer del do done elif else enum except export extends fi finally fn for
  from func function go if impl import in interface is lambda let loop match mod mut new not or and package pass private pub public raise range return
  static struct switch then throw try type use using var void while with yield assert true false null nil True False None`.split(/\s+/).join("|");

// One rough rule serves every language. It can only get a colour wrong.
function coloured(code, language) {
  if (code.length > 50_000) return code;
  const comment = language === "python" || language === "bash" ? /(?<![$\w{])#.*/ : /\/\/.*|\/\*[^]*?(?:\*\/|$)/;
  const string = /"""[^]*?(?:"""|$)|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'/;
  const tokens = new RegExp(`(${comment.source})|(${string.source})|\\b(${keywords})\\b|\\b(\\d[\\w.]*)`);
  const classes = [null, "comment", "string", "keyword", "numeral"];
  return code.split(tokens).map((part, i) => (part && classes[i % 5] ? h(`span.${classes[i % 5]}`, part) : part));
}
