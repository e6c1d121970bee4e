// A chart over time, whose values can be read by pointer or arrow keys.

import { h, svg, update } from "../lib/dom.js";
import { clock, compact } from "../lib/format.js";

// The plot is stretched to fit. Its labels are HTML, so that they are not stretched with it.
const [width, height] = [600, 160];

/** series holds {label, tone, bars, value(step), format(value)}. Returns {element, draw(steps)}. */
export function chart(label, series, { leastTop = 4 } = {}) {
  const element = h(".chart", { tabindex: 0, role: "group", "aria-label": `${label}. The arrow keys read its values.` });
  let steps = [];
  let picked = null;
  const pick = (index) => {
    picked = index == null ? null : Math.min(Math.max(index, 0), steps.length - 1);
    draw(steps);
  };
  element.onpointermove = ({ clientX }) => {
    const plot = element.querySelector(".plot").getBoundingClientRect();
    pick(Math.floor(((clientX - plot.left) / plot.width) * steps.length));
  };
  element.onpointerleave = element.onblur = () => pick(null);
  element.onkeydown = (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (move) pick(picked == null ? steps.length : picked + move);
  };

  function draw(latest) {
    steps = latest;
    const top = roundUp(Math.max(leastTop, ...series.flatMap((one) => steps.map(one.value))));
    const shown = steps[picked];
    const withSeconds = new Date(steps[1].time) - new Date(steps[0].time) < 60_000;
    update(element,
      h(".legend", { "aria-live": picked == null ? "off" : "polite" },
        series.map((one) => h("span.key", { "data-tone": one.tone }, one.label, picked != null && h("b", one.format(one.value(shown))))),
        picked != null && h("span.muted", clock(shown.time, withSeconds))),
      h(".y-axis", [1, 0.5, 0].map((share) => h("span", compact(top * share)))),
      svg("svg.plot", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", "aria-hidden": true },
        svg("path.rules", { d: [0, 0.5, 1].map((share) => `M0 ${share * height}H${width}`).join("") }),
        series.map((one) => shape(one, steps.map((step) => height * (1 - one.value(step) / top)))),
        picked != null && svg("rect.picked", { x: (picked * width) / steps.length, width: width / steps.length, height })),
      h(".x-axis", [steps[0], steps[steps.length >> 1], steps.at(-1)].map((step) => h("span", clock(step.time, withSeconds)))));
  }
  return { element, draw };
}

function shape({ tone, bars }, ys) {
  const pitch = width / ys.length;
  if (bars) {
    const d = ys.map((y, i) => `M${(i + 0.12) * pitch} ${height}V${y}h${0.76 * pitch}V${height}z`).join("");
    return svg("g", { "data-tone": tone }, svg("path.bars", { d }));
  }
  const line = `M0 ${ys[0]}${ys.map((y, i) => `L${(i + 0.5) * pitch} ${y}`).join("")}H${width}`;
  return svg("g", { "data-tone": tone }, svg("path.area", { d: `${line}V${height}H0z` }), svg("path.line", { d: line }));
}

// This rounds up to a value whose half is also a round number.
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 4, 6, 8, 10].find((factor) => power * factor >= value);
}
