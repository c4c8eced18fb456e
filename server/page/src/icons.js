// Line icons on a grid of 16.

import { h } from "./dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5";

const PATHS = {
  fresh: `${RING}M5.3 8.2l1.9 1.9 3.5-3.9`,
  running: "M8 1.75A6.25 6.25 0 1 1 1.75 8",
  behind: `${RING}M8 4.7V8l2.2 1.4`,
  failed: `${RING}M5.9 5.9l4.2 4.2M10.1 5.9l-4.2 4.2`,
  new: `${RING}M5.5 8h5`,
  held_up: "M4 2h8M4 14h8M5 2v2.5L8 8l3-3.5V2M5 14v-2.5L8 8l3 3.5V14",
  overdue: `${RING}M8 4.8v3.7M8 11v.1`,
  cancelled: `${RING}M3.6 12.4l8.8-8.8`,
  paused: `${RING}M6.5 5.8v4.4M9.5 5.8v4.4`,
  orphaned: "M6.5 4.5L8 3a3.5 3.5 0 0 1 5 5l-1.5 1.5M9.5 11.5L8 13a3.5 3.5 0 0 1-5-5l1.5-1.5",
  warning: "M8 2.2l6.3 11.1H1.7zM8 6.6v3M8 11.4v.1",
  graph: "M1.75 6h4v4h-4zM10.25 2h4v4h-4zM10.25 10h4v4h-4zM5.75 8H8M10.25 4H8v8h2.25",
  runs: "M1.5 8h2.7L6 3l4 10 1.8-5h2.7",
  sql: "M2.5 4l4 4-4 4M8.5 12.5h5",
  table: "M2 3h12v10H2zM2 6.5h12M6.2 6.5V13",
  key: "M5 7.5a3 3 0 1 0 0 6 3 3 0 0 0 0-6M7.2 8.3l6-6M11 4.5l2 2",
  play: "M4.5 2.8v10.4L13 8z",
  stop: "M4 4h8v8H4z",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  resume: "M3.5 3.5v9M7 3.5v9L13.5 8z",
  close: "M4 4l8 8M12 4l-8 8",
  retry: "M13.3 9a5.4 5.4 0 1 1-1.2-4.5L13.5 6M13.5 2.5V6H10",
  download: "M8 2v8.5M4.5 7L8 10.5 11.5 7M2.5 13.5h11",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.4 10.4l3.3 3.3",
  first: "M12 3.5L7.5 8l4.5 4.5M4 3.5v9",
  last: "M4 3.5L8.5 8 4 12.5M12 3.5v9",
  prev: "M10 3.5L5.5 8l4.5 4.5",
  next: "M6 3.5L10.5 8 6 12.5",
  plus: "M3.5 8h9M8 3.5v9",
  minus: "M3.5 8h9",
  theme: `${RING}M8 1.75v12.5M8 5h5M8 8h6M8 11h5`,
  keyboard: "M1.5 4h13v8h-13zM5 9.6h6M4.3 6.6h.1M6.8 6.6h.1M9.2 6.6h.1M11.7 6.6h.1",
  leave: "M6.5 2.5h-4v11h4M6.5 8h7.5M11 5l3 3-3 3",
};

/** @typedef {keyof typeof PATHS} Icon */

/** @type {(name: Icon) => import("./dom.js").Description} */
export const icon = (name) =>
  h(
    "svg.icon",
    { class: `icon-${name}`, viewBox: "0 0 16 16", "aria-hidden": "true" },
    h("path", { d: PATHS[name] }),
  );
