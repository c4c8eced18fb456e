// The frame in which the picture of the graph is zoomed and moved.

import { h } from "../dom.js";
import { icon } from "../icons.js";
import { redraw } from "../session.js";
import { diagram } from "./diagram.js";

/** @typedef {import("../api.js").Fn} Fn */
/** @typedef {import("../dom.js").Child} Child */

/** The viewport's padding on two sides, and a little for rounding. */
const MARGINS = 52;

/** Until a zoom is chosen, a wide graph shrinks no further than its text can be read. */
const READABLE = 0.72;

const [SMALLEST, LARGEST] = [0.15, 1.6];

/** @type {number | "fit" | "readable"} */
let chosen = "readable";

/**
 * `key` names the search, so that a new one brings its first match into sight.
 * @type {(key: string, functions: Fn[], stands: (fn: Fn) => boolean,
 *   matches: (name: string) => boolean) => Child}
 */
export function canvas(key, functions, stands, matches) {
  const frame = document.querySelector(".canvas") ?? document.body;
  const [room, headroom] = [frame.clientWidth - MARGINS, frame.clientHeight - MARGINS];
  const { picture, width, height } = diagram(functions, { room, stands, matches });
  const fit = Math.min(1, room / width, headroom / height);
  const readable = Math.max(READABLE, Math.min(1, room / width));
  const zoom = typeof chosen === "number" ? chosen : { fit, readable }[chosen];
  /** @type {(label: string, content: Child, to: typeof chosen) => Child} */
  const zoomer = (label, content, to) => {
    const onclick = () => {
      chosen = to;
      redraw();
    };
    return h("button", { "aria-label": label, title: label, onclick }, content);
  };
  // The frame can be measured only once it is there, so the picture is drawn again to suit it.
  const onmount = (/** @type {Element} */ viewport) => {
    redraw();
    if (!functions.every(stands)) requestAnimationFrame(() => reveal(viewport));
  };
  const style = { width: `${width}px`, height: `${height}px`, zoom: String(zoom) };
  return h(
    "div.panel.canvas",
    {},
    h("div.viewport", { key, onmount, onpointermove: pan }, h("div.picture", { style }, picture)),
    h(
      "div.zoom",
      {},
      zoomer("Zoom out", icon("minus"), Math.max(zoom / 1.25, Math.min(fit, SMALLEST))),
      h("span", {}, `${Math.round(zoom * 100)}%`),
      zoomer("Zoom in", icon("plus"), Math.min(zoom * 1.25, LARGEST)),
      zoomer("Fit", "Fit", "fit"),
    ),
  );
}

/** @type {(viewport: Element) => void} */
const reveal = (viewport) =>
  viewport
    .querySelector(".card:not(.aside)")
    ?.scrollIntoView({ block: "center", inline: "center" });

/** @type {(event: PointerEvent & { currentTarget: Element }) => void} */
function pan({ buttons, pointerType, movementX, movementY, currentTarget }) {
  if (buttons === 1 && pointerType === "mouse") currentTarget.scrollBy(-movementX, -movementY);
}
