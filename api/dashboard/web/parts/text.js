// Code and output, always as text.

import { save } from "../lib/api.js";
import { bytesOf, maxShown, textOf } from "../lib/contents.js";
import { h, isAtEnd } from "../lib/dom.js";
import { count, visible } from "../lib/format.js";
import { action } from "./actions.js";
import { later } from "./states.js";

export const block = (title, aside, ...content) => h("section.block", h(".block-head", h("h3", visible(title)), aside), content);

export const downloadButton = (act) => action({ label: "Download", symbol: "download", act });

/** With language, the text is code: it gets line numbers and colours. With fromEnd it opens at its end, which is never left out. */
export function textView(title, text, { language, download, fromEnd } = {}) {
  const over = text.length - maxShown;
  const part = fromEnd && over > 0 ? `${text.slice(0, maxShown / 2)}\n[${count(over)} characters are left out]\n${text.slice(-maxShown / 2)}` : text.slice(0, maxShown);
  const shown = visible(part.replaceAll("\r\n", "\n").replace(/\n$/, ""));
  const numbers = language != null && h("pre.line-numbers", { "aria-hidden": true }, shown.split("\n").map((_, i) => i + 1).join("\n"));
  const box = h(".text", { tabindex: 0, role: "region", "aria-label": title }, numbers, h(numbers ? "pre" : "pre.wrapped", language ? coloured(shown, language) : shown));
  if (fromEnd) openAtEnd(box);
  return block(title, download && text && downloadButton(download), text ? box : h("p.note", "Empty."),
    over > 0 && !fromEnd && h("p.note", `Only the first ${count(maxShown)} characters are shown.`));
}

// A box can scroll only once it is on the page.
function openAtEnd(box) {
  const shown = new ResizeObserver(() => {
    if (!box.clientHeight) return;
    box.scrollTop = box.scrollHeight;
    shown.disconnect();
  });
  shown.observe(box);
}

/** Calls draw, and keeps those boxes at their ends that were there, unless the user has selected text in them. */
export function keepingEnd(boxes, draw) {
  const selection = getSelection();
  const following = boxes.filter((box) => isAtEnd(box) && (selection.isCollapsed || !box.contains(selection.anchorNode)));
  draw();
  for (const box of following) box.scrollTop = box.scrollHeight;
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
