// A live process, shown as a terminal that can be typed into.

import { call } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { follow } from "../lib/events.js";
import { commandLine, count } from "../lib/format.js";
import { pasted, sequenceOf } from "../lib/keyboard.js";
import { Screen } from "../lib/screen.js";
import { toast } from "./actions.js";
import { badge } from "./blocks.js";
import { block, keepingEnd } from "./text.js";

export const terminalSize = { rows: 30, columns: 120 };

// A request takes at most 256 KiB.
const maxInput = 64 * 1024;

/** path is that of the process. onEnd is called once it has ended. */
export function terminalView(path, process, signal, onEnd) {
  const screen = new Screen(terminalSize.rows, terminalSize.columns);
  const [past, present, status] = [h("span"), h("span"), h("", badge("Connecting", "idle"))];
  const keyboard = h("textarea", { "aria-label": "Type into the terminal. Shift-Tab leaves it.", autocapitalize: "off", spellcheck: "false" });
  const box = h(".text.terminal", { onclick: () => getSelection().isCollapsed && keyboard.focus({ preventScroll: true }) }, h("pre", past, present, keyboard));

  // Lines in the scrollback never change, so each is drawn once.
  const drawn = new WeakMap();
  let drawing = false;
  const draw = () => keepingEnd([box], () => {
    drawing = false;
    const first = drawn.get(screen.scrollback[0]);
    while (past.firstChild && past.firstChild !== first) past.firstChild.remove();
    for (const line of screen.scrollback) if (!drawn.has(line)) drawn.set(line, past.appendChild(lineView(line)));
    update(present, screen.lines.map((line, row) => lineView(line, row === screen.row && screen.modes.has(25) ? screen.column : -1)));
  });

  // Requests go one at a time, so that keys arrive in order.
  let [typed, sending] = ["", false];
  async function type(text) {
    typed += text;
    if (sending) return;
    for (sending = true; typed && !signal.aborted; ) {
      const body = typed.match(new RegExp(`^[^]{1,${maxInput}}`, "u"))[0];
      typed = typed.slice(body.length);
      await call(`${path}/stdin`, { method: "POST", body, signal }).catch((error) => {
        typed = "";
        if (!signal.aborted) toast(error.message, "bad");
      });
    }
    sending = false;
  }
  const send = (event, text) => {
    if (!text) return;
    event.preventDefault();
    type(process.terminal ? text : text.replaceAll("\r", "\n"));
  };
  keyboard.onkeydown = (event) => send(event, sequenceOf(event, screen.modes));
  keyboard.onpaste = (event) => send(event, pasted(event.clipboardData.getData("text"), screen.modes));
  keyboard.oninput = (event) => {
    if (event.isComposing) return;
    send(event, keyboard.value);
    keyboard.value = "";
  };
  keyboard.addEventListener("compositionend", keyboard.oninput);

  const end = (label) => {
    update(status, badge(label, "off"));
    keyboard.disabled = true;
    onEnd();
  };
  follow(`${path}/events`, signal, (event) => {
    if (event.type === "done") return end(event.process.signal ?? `Exit code ${event.process.exit_code}`);
    if (event.type === "state") update(status, badge("Attached", "busy"));
    const text = event.type === "dropped" ? `\n[${count(event.dropped_bytes)} bytes were dropped]\r\n` : (event.text ?? "");
    screen.write(process.terminal ? text : text.replaceAll("\n", "\r\n"));
    if (!drawing) drawing = Boolean(requestAnimationFrame(draw));
  }, () => update(status, badge("Reconnecting", "limit"))).catch((error) => end(error.message));
  requestAnimationFrame(() => keyboard.focus());
  return block(`${process.pid}: ${commandLine(process.command)}`, status, box);
}

function lineView(line, cursor = -1) {
  const runs = [];
  line.forEach(({ character, style }, column) => {
    const classes = [
      style.bold && "bold", style.underline && "underline", style.inverse && "inverse", column === cursor && "cursor",
      style.colour != null && `colour-${style.colour}`, style.background != null && `background-${style.background}`,
    ].filter(Boolean).join(" ");
    if (runs.at(-1)?.classes === classes) runs.at(-1).text += character;
    else runs.push({ classes, text: character });
  });
  if (!runs.at(-1).classes) runs.at(-1).text = runs.at(-1).text.trimEnd();
  return h("span", runs.map(({ classes, text }) => (classes ? h("span", { class: classes }, text) : text)), "\n");
}
