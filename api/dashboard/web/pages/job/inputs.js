// What a job was given.

import { h } from "../../lib/dom.js";
import { visible } from "../../lib/format.js";
import { contentView, textView } from "../../parts/text.js";

export function codeTab(_, spec) {
  const { code, command, tests, stdin, expected_stdout, checker, files = {}, archive, overlay, cases, name, metadata, ...settings } = spec;
  const render = (signal) => [
    contentView("Code", code, signal, spec.language),
    command && textView("Command", command.map(quoted).join(" ")),
    contentView("Tests", tests, signal, spec.language),
    contentView("stdin", stdin, signal),
    contentView("Expected stdout", expected_stdout, signal),
    checker && contentView("Checker", checker.code, signal, checker.language),
    Object.entries(files).map(([path, content]) => folded(path, () => contentView(path, content, signal, ""))),
    (archive ?? overlay) != null && h("p.note", "The job also has an archive, which is not shown."),
    folded("Limits and other settings", () => textView("Settings", JSON.stringify(settings, null, 2), { language: "json" })),
  ];
  return { id: "code", label: "Code", render };
}

const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

// Its content is loaded when it is first opened.
function folded(title, load) {
  const details = h("details.folded", h("summary", visible(title)));
  details.addEventListener("toggle", () => details.append(load()), { once: true });
  return details;
}
