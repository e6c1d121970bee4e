// A terminal's screen: the part of xterm that shells, pagers and editors use. It answers no request, so output cannot type.

const maxScrollback = 2000;
const plain = Object.freeze({});
const blank = Object.freeze({ character: " ", style: plain });

// A control sequence, a string such as a window's title, another escape, or one character.
const token = /\x1b\[([<-?]?)([\d;:]*)[ -/]*([@-~])|\x1b[\]P^_X][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b(?![[\]P^_X])([ -/]*[0-~])|([^])/gu;
const unfinished = /\x1b(?:\[[ -?]{0,64}|[\]P^_X][^\x07\x1b]{0,1024}\x1b?|[ -/]{0,2})$/;

export class Screen {
  /** Each line is a list of {character, style}. A style may have bold, underline, inverse, colour and background. */
  lines;
  scrollback = [];
  row = 0;
  column = 0;
  /** The private modes that are on, by their numbers. 25 shows the cursor. */
  modes = new Set([25]);
  #style = plain;
  #saved = [0, 0];
  #mainLines = null;
  #pending = "";
  #last = " ";

  constructor(rows, columns) {
    Object.assign(this, { rows, columns, top: 0, bottom: rows });
    this.lines = this.#blankLines(rows);
  }

  write(text) {
    text = this.#pending + text;
    this.#pending = text.match(unfinished)?.[0] ?? "";
    for (const [, marker, parameters, command, escape, character] of text.slice(0, text.length - this.#pending.length).matchAll(token)) {
      if (character) this.#type(character);
      else if (escape) this.#escape(escape);
      else if (command && !marker) this.#control(command, parameters.split(/[;:]/).map(Number));
      else if (marker === "?" && "hl".includes(command)) for (const mode of parameters.split(";")) this.#setMode(Number(mode), command === "h");
    }
  }

  #blanks = (count) => Array(count).fill(blank);
  #blankLines = (count) => Array.from({ length: count }, () => this.#blanks(this.columns));

  #moveTo(row, column) {
    this.row = Math.min(Math.max(row, 0), this.rows - 1);
    this.column = Math.min(Math.max(column, 0), this.columns - 1);
  }

  #type(character) {
    if (character === "\r") this.column = 0;
    else if ("\n\v\f".includes(character)) this.#lineFeed();
    else if (character === "\b") this.#moveTo(this.row, Math.min(this.column, this.columns - 1) - 1);
    else if (character === "\t") this.#moveTo(this.row, (this.column | 7) + 1);
    else if (!/[\p{Cc}\p{Cf}]/u.test(character)) {
      // After the last column the cursor waits, and wraps only if more comes.
      if (this.column === this.columns) [..."\r\n"].forEach((control) => this.#type(control));
      this.lines[this.row][this.column++] = { character: (this.#last = character), style: this.#style };
    }
  }

  #lineFeed() {
    if (this.row !== this.bottom - 1) return this.#moveTo(this.row + 1, this.column);
    if (this.top === 0 && !this.#mainLines && this.scrollback.push(this.lines[0]) > maxScrollback) this.scrollback.shift();
    this.#scroll(this.top, 1);
  }

  // Moves the lines from a row to the end of the scrolling region up, or with a negative count down.
  #scroll(from, count) {
    if (from < this.top || from >= this.bottom) return;
    const n = Math.min(Math.abs(count), this.bottom - from);
    this.lines.splice(count > 0 ? from : this.bottom - n, n);
    this.lines.splice(count > 0 ? this.bottom - n : from, 0, ...this.#blankLines(n));
  }

  #escape(name) {
    if (name === "7") this.#saved = [this.row, this.column];
    else if (name === "8") this.#moveTo(...this.#saved);
    else if (name === "D") this.#lineFeed();
    else if (name === "M" && this.row === this.top) this.#scroll(this.top, -1);
    else if (name === "M") this.#moveTo(this.row - 1, this.column);
    else if (name === "c") this.#resetAll();
  }

  #resetAll() {
    Object.assign(this, { lines: this.#blankLines(this.rows), row: 0, column: 0, top: 0, bottom: this.rows, modes: new Set([25]) });
    [this.#style, this.#mainLines] = [plain, null];
  }

  #control(command, parameters) {
    const [first, second] = parameters;
    const { row, rows, columns } = this;
    const [column, line, n] = [Math.min(this.column, columns - 1), this.lines[row], Math.min(first || 1, Math.max(rows, columns))];
    const eraseInLine = () => line.fill(blank, first ? 0 : column, first === 1 ? column + 1 : columns);
    switch (command) {
      case "A": return this.#moveTo(row - n, column);
      case "B": return this.#moveTo(row + n, column);
      case "C": return this.#moveTo(row, column + n);
      case "D": return this.#moveTo(row, column - n);
      case "G": return this.#moveTo(row, n - 1);
      case "d": return this.#moveTo(n - 1, column);
      case "H": case "f": return this.#moveTo(n - 1, (second || 1) - 1);
      case "K": return eraseInLine();
      case "J":
        if (first === 3) return (this.scrollback = []);
        this.lines.slice(first ? 0 : row + 1, first === 1 ? row : rows).forEach((other) => other.fill(blank));
        return eraseInLine();
      case "X": return line.fill(blank, column, column + n);
      case "P": return line.push(...this.#blanks(line.splice(column, n).length));
      case "@":
        line.splice(column, 0, ...this.#blanks(n));
        return line.splice(columns);
      case "L": return this.#scroll(row, -n);
      case "M": return this.#scroll(row, n);
      case "S": return this.#scroll(this.top, n);
      case "T": return this.#scroll(this.top, -n);
      case "b": return this.#blanks(n).forEach(() => this.#type(this.#last));
      case "r":
        if (n < Math.min(second || rows, rows)) [this.top, this.bottom] = [n - 1, Math.min(second || rows, rows)];
        return this.#moveTo(0, 0);
      case "m": return (this.#style = restyled(this.#style, parameters));
    }
  }

  #setMode(mode, on) {
    const alternateScreen = 1049;
    if (![1, 25, 2004, alternateScreen].includes(mode) || on === this.modes.has(mode)) return;
    this.modes[on ? "add" : "delete"](mode);
    if (mode !== alternateScreen) return;
    [this.lines, this.#mainLines] = on ? [this.#blankLines(this.rows), this.lines] : [this.#mainLines, null];
    this.#escape(on ? "7" : "8");
  }
}

const switches = { 1: ["bold", true], 4: ["underline", true], 7: ["inverse", true], 22: ["bold"], 24: ["underline"], 27: ["inverse"], 39: ["colour"], 49: ["background"] };

// A colour is one of the basic eight. The bright ones are shown as those, and any other as the default.
function restyled(style, codes) {
  while (codes.length) {
    const code = codes.shift();
    const part = (code >= 40 && code < 50) || code >= 100 ? "background" : "colour";
    if (!code) style = plain;
    else if (switches[code]) style = { ...style, [switches[code][0]]: switches[code][1] };
    else if (code === 38 || code === 48) {
      const [form, index] = codes.splice(0, codes[0] === 5 ? 2 : 4);
      style = { ...style, [part]: form === 5 && index < 16 ? index % 8 : undefined };
    } else if (/^(3|4|9|10)[0-7]$/.test(code)) style = { ...style, [part]: code % 10 };
  }
  return style;
}
