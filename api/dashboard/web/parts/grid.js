// One square for each job of a batch, on a canvas. Only the rows in view are drawn.

import { h } from "../lib/dom.js";
import { describe } from "../lib/outcomes.js";

// A pitch is a square and its gap, in CSS pixels.
const pitches = [2, 3, 4, 6, 8, 11, 15, 20, 28];
const maxHeight = 400;

/** onPoint(index) tells which job the pointer or the keyboard is on, and onOpen(index) which was chosen. */
export function verdictGrid(model, { onPoint, onOpen, signal }) {
  const canvas = h("canvas");
  const marker = h(".marker", { hidden: true });
  const sheet = h(".sheet", canvas, marker);
  const element = h(".grid", {
    tabindex: 0, role: "application", "aria-label": "The batch's jobs. The arrow keys move, Enter opens a job, and plus and minus zoom.",
  }, sheet);
  const total = model.cells.length;
  let [pitch, columns, zoomed, only, current] = [0, 1, false, "", null];

  function layOut() {
    const width = element.clientWidth;
    if (!width) return;
    if (!zoomed) pitch = pitches.findLast((size) => Math.ceil(total / Math.floor(width / size)) * size <= maxHeight) ?? pitches[0];
    columns = Math.floor(width / pitch);
    const height = Math.ceil(total / columns) * pitch;
    sheet.style.height = `${height}px`;
    element.style.height = canvas.style.height = `${Math.min(height, maxHeight)}px`;
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(Math.min(height, maxHeight) * devicePixelRatio);
    mark();
    draw();
  }

  function draw() {
    if (!pitch) return;
    const pen = canvas.getContext("2d");
    const theme = getComputedStyle(element);
    const { cells } = model;
    const top = element.scrollTop;
    const [from, to] = [Math.floor(top / pitch) * columns, Math.min(Math.ceil((top + maxHeight) / pitch) * columns, total)];
    const side = Math.round((pitch - (pitch < 3 ? 0 : pitch < 15 ? 1 : 3)) * devicePixelRatio);
    pen.clearRect(0, 0, canvas.width, canvas.height);
    model.kinds.forEach((kind, code) => {
      pen.fillStyle = theme.getPropertyValue(`--${describe(kind).tone}`);
      pen.globalAlpha = only && kind !== only ? 0.1 : 1;
      pen.beginPath();
      for (let i = from; i < to; i++) {
        if (cells[i] !== code) continue;
        const x = Math.round((i % columns) * pitch * devicePixelRatio);
        const y = Math.round((Math.floor(i / columns) * pitch - top) * devicePixelRatio);
        if (pitch < 11) pen.fillRect(x, y, side, side);
        else pen.roundRect(x, y, side, side, side / 5);
      }
      pen.fill();
    });
  }

  function mark() {
    marker.hidden = current == null;
    const side = `${pitch < 15 ? pitch : pitch - 3}px`;
    Object.assign(marker.style, { left: `${(current % columns) * pitch}px`, top: `${Math.floor(current / columns) * pitch}px`, width: side, height: side });
  }

  function point(index) {
    if (index === current) return;
    current = index;
    mark();
    onPoint(index);
  }

  function indexAt({ clientX, clientY }) {
    const box = sheet.getBoundingClientRect();
    const [column, row] = [clientX - box.left, clientY - box.top].map((offset) => Math.floor(offset / pitch));
    const index = row * columns + column;
    return column >= 0 && column < columns && index >= 0 && index < total ? index : null;
  }

  function zoom(steps) {
    const anchor = current ?? Math.floor(element.scrollTop / pitch) * columns;
    [pitch, zoomed] = [pitches[pitches.indexOf(pitch) + steps] ?? pitch, true];
    layOut();
    element.scrollTop = Math.floor(anchor / columns) * pitch - (current == null ? 0 : maxHeight / 2);
  }

  sheet.onpointermove = (event) => point(indexAt(event));
  sheet.onpointerleave = element.onblur = () => point(null);
  sheet.onclick = (event) => indexAt(event) != null && onOpen(indexAt(event));
  element.onscroll = draw;
  element.onfocus = () => point(current ?? Math.floor(element.scrollTop / pitch) * columns);
  element.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const page = columns * Math.floor(maxHeight / pitch);
    const move = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns, PageUp: -page, PageDown: page, Home: -total, End: total }[event.key];
    const steps = { "+": 1, "=": 1, "-": -1 }[event.key];
    if (move) {
      point(Math.min(Math.max((current ?? 0) + move, 0), total - 1));
      marker.scrollIntoView({ block: "nearest" });
    } else if (steps) zoom(steps);
    else if (event.key === "Enter" && current != null) onOpen(current);
    else return;
    event.preventDefault();
  };

  // Laying out changes the height, which must not happen inside an observer's callback.
  const resizes = new ResizeObserver(() => requestAnimationFrame(layOut));
  resizes.observe(element);
  signal.addEventListener("abort", () => resizes.disconnect());
  addEventListener("themechange", draw, { signal });

  return {
    element, zoom, layOut,
    /** Draws the cells as they stand, with all but one kind faded if that is named. */
    draw(kind) {
      only = kind;
      draw();
    },
  };
}
