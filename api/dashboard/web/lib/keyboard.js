// What a terminal sends for a key.

const cursorKeys = { ArrowUp: "A", ArrowDown: "B", ArrowRight: "C", ArrowLeft: "D", Home: "H", End: "F" };
const otherKeys = { Enter: "\r", Backspace: "\x7f", Tab: "\t", Escape: "\x1b", Insert: "\x1b[2~", Delete: "\x1b[3~", PageUp: "\x1b[5~", PageDown: "\x1b[6~" };
const [applicationCursor, bracketedPaste] = [1, 2004];

/** Returns nothing for a key that types text, or that is left to the browser: Shift-Tab, and Ctrl-Shift with any. */
export function sequenceOf({ key, ctrlKey, altKey, metaKey, shiftKey, isComposing }, modes) {
  if (metaKey || isComposing || (shiftKey && (ctrlKey || key === "Tab")) || (ctrlKey && altKey)) return undefined;
  if (cursorKeys[key]) return (modes.has(applicationCursor) ? "\x1bO" : "\x1b[") + cursorKeys[key];
  if (ctrlKey && /^[a-z@[\\\]^_ ]$/i.test(key)) return String.fromCharCode(key.charCodeAt(0) & 0x1f);
  if (altKey && /^[a-z.]$/.test(key)) return `\x1b${key}`;
  return otherKeys[key];
}

/** An escape in pasted text could end the brackets that keep a shell from running it. */
export function pasted(text, modes) {
  text = text.replaceAll("\x1b", "").replace(/\r?\n/g, "\r");
  return modes.has(bracketedPaste) ? `\x1b[200~${text}\x1b[201~` : text;
}
