import { svg } from "../lib/dom.js";

const paths = {
  search: "M7 12A5 5 0 1 0 7 2a5 5 0 0 0 0 10zm3.6-1.4L14 14",
  theme: "M13.5 9.5a6 6 0 0 1-7-7 6 6 0 1 0 7 7z",
  leave: "M6 14H3.5A1.5 1.5 0 0 1 2 12.5v-9A1.5 1.5 0 0 1 3.5 2H6m5 3 3 3-3 3m3-3H6",
  rerun: "M13.5 8a5.5 5.5 0 1 1-1.8-4.1L13.5 5.5m0-3.5v3.5H10",
  cancel: "M8 14A6 6 0 1 0 8 2a6 6 0 0 0 0 12zM3.8 3.8l8.4 8.4",
  download: "M8 2v8m-3.5-3L8 10.5 11.5 7M2.5 13.5h11",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  left: "M10 3 5 8l5 5",
  right: "m6 3 5 5-5 5",
};

export const icon = (name) => svg("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": true }, svg("path", { d: paths[name] }));
