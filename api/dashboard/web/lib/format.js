// Numbers, times and text as people read them.

const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (n) => n.toLocaleString("en");
export const compact = (n) => short.format(n);
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const sentence = (name) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");

/** Rounds down, so that only the whole is 100%. */
export const percent = (part, whole) => `${Math.floor((1000 * part) / whole) / 10}%`;

export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 59_950) return `${Number((ms / 1000).toPrecision(3))} s`;
  const seconds = Math.round(ms / 1000);
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(seconds / unit));
  if (days) return `${days} d ${hours % 24} h`;
  return hours ? `${hours} h ${minutes % 60} min` : `${minutes} min ${seconds % 60} s`;
}

export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(n || 1) / 10), 4);
  return `${Number((n / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function ago(time) {
  const minutes = Math.floor((Date.now() - new Date(time)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h ago` : `${Math.floor(minutes / 1440)} d ago`;
}

export const clock = (time, withSeconds) =>
  new Date(time).toLocaleTimeString([], { hour: "2-digit", minute: "2-digit", second: withSeconds ? "2-digit" : undefined, hourCycle: "h23" });

export const moment = (time) => `${new Date(time).toLocaleDateString([], { dateStyle: "medium" })}, ${clock(time, true)}`;

/** The start of an id is its time, which neighbours share. */
export const shortID = (id) => id.slice(-8);

/** Shows the characters that would be invisible, would pass for a space, or would reorder the text around them. */
export function visible(text) {
  return text.replace(/[\0-\x08\x0b-\x1f\x7f-\xa0\xad\u2000-\u200b\u2028\u2029\u202a-\u202f\u205f\u2060\u2066-\u2069\ufeff]/g, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(0x2400 + code) : `‹U+${code.toString(16).toUpperCase().padStart(4, "0")}›`;
  });
}

/** Like visible, for bytes. One that is no part of a UTF-8 character is shown by its value. */
export function visibleBytes(data) {
  const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
  let text = "";
  for (let at = 0; at < data.length; ) {
    const length = Math.max(Math.clz32(~data[at] << 24), 1);
    try {
      text += visible(decoder.decode(data.subarray(at, at + length)));
      at += length;
    } catch {
      text += `‹0x${data[at++].toString(16).toUpperCase()}›`;
    }
  }
  return text;
}

/** Draws white space that is all of a difference. */
export const showSpace = (text) => (text.trim() ? text.replace(/\n$/, "↵") : text.replaceAll(" ", "·").replaceAll("\t", "→").replaceAll("\n", "↵"));

const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

export const commandLine = (command) => command.map(quoted).join(" ");

export const nameOf = (thing, noun) => visible(thing.name || `${noun} ${shortID(thing.id)}`);
