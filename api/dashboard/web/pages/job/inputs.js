// What a job was given.

import { caseOf } from "../../lib/contents.js";
import { h } from "../../lib/dom.js";
import { commandLine, visible } from "../../lib/format.js";
import { later } from "../../parts/states.js";
import { contentView, textView } from "../../parts/text.js";

export function codeTab(job, spec) {
  const { code, command, tests, stdin, expected_stdout, checker, interactor, files, archive, overlay, cases, name, metadata, ...settings } = spec;
  const render = (signal) => [
    contentView("Code", code, signal, spec.language),
    command && textView("Command", commandLine(command)),
    contentView("Tests", tests, signal, spec.language),
    contentView("stdin", stdin, signal),
    expected_stdout != null && !cases && later(async () => contentView("Expected stdout", (await caseOf(job, 0, signal)).expected_stdout, signal)),
    fileViews("", files, signal),
    checker && judgeViews("Checker", checker, signal),
    interactor && judgeViews("Interactor", interactor, signal),
    (archive ?? overlay) != null && h("p.note", "The job also has an archive, which is not shown."),
    settingsView("Limits and other settings", settings),
  ];
  return { id: "code", label: "Code", render };
}

function judgeViews(title, { code, language, files, ...settings }, signal) {
  return [
    contentView(title, code, signal, language),
    fileViews(`${title}: `, files, signal),
    Object.keys(settings).length > 0 ? settingsView(`${title}'s settings`, settings) : null,
  ];
}

const fileViews = (prefix, files, signal) =>
  Object.entries(files ?? {}).map(([path, content]) => folded(prefix + path, () => contentView(path, content, signal, "")));

const settingsView = (title, settings) => folded(title, () => textView("Settings", JSON.stringify(settings, null, 2), { language: "json" }));

// Its content is loaded when it is first opened.
function folded(title, load) {
  const details = h("details.folded", h("summary", visible(title)));
  details.addEventListener("toggle", () => details.append(load()), { once: true });
  return details;
}
