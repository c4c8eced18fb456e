// One cell: a short value as it is, and a long one as an excerpt that opens the whole.

import { h } from "./dom.js";
import { edits, extent, splits } from "./edits.js";
import { plural } from "./format.js";
import { icon } from "./icons.js";
import { redraw } from "./session.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {import("./edits.js").Span} Span */

const SHORT_CHARS = 40;

/** More than a cell is wide. */
const EXCERPT_CHARS = 120;

/** How much of a changed text shows before its first difference. */
const LEAD_CHARS = 16;

/**
 * The cell that is open. It is described once, so it stays as it is while its table ticks.
 * @type {Child}
 */
let opened = null;

export const openCell = () => opened;

export function closeCell() {
  opened = null;
  redraw();
}

/** @type {(value: unknown) => string} */
const textOf = (value) =>
  typeof value === "string" ? value : value == null ? "" : JSON.stringify(value);

/** @type {(value: unknown) => Child} */
const absence = (value) =>
  (value == null || value === "") && h("span.absent", {}, value === "" ? "empty" : "NULL");

/**
 * `values` has one value, or those before and after a change.
 * @type {(column: string, values: unknown[]) => Child}
 */
export function cellContent(column, values) {
  const texts = values.map(textOf);
  const isLong = texts.some((text) => text.length > SHORT_CHARS || /[\n\r]/.test(text));
  const shown = (isLong ? excerpts(texts) : texts).map((it, side) => absence(values[side]) || it);
  const content = shown.length > 1 ? [h("del", {}, shown[0]), h("ins", {}, shown[1])] : shown;
  const onclick = () => {
    opened = whole(column, values);
    redraw();
  };
  return isLong ? h("button.opener", { title: "Show the whole cell", onclick }, content) : content;
}

/**
 * The start of one text, or the place where two first differ.
 * @type {(texts: string[]) => Child[]}
 */
function excerpts(texts) {
  const [[first]] = texts.length > 1 ? extent(texts[0], texts[1]) : [[0]];
  const start = Math.max(0, first - LEAD_CHARS);
  const parts = texts.map((text) => {
    const ends = [start, start + EXCERPT_CHARS].map((at) => (splits(text, at) ? at - 1 : at));
    return text
      .slice(...ends)
      .replaceAll("\n", "↵")
      .replaceAll("\r", "␍");
  });
  return marks(parts).map((part) => h("span.long", {}, start > 0 && "…", part));
}

/**
 * One text as it is, or two with their differences marked.
 * @type {(texts: string[]) => Child[]}
 */
const marks = (texts) =>
  texts.length > 1 ? edits(texts[0], texts[1]).map((it, side) => marked(texts[side], it)) : texts;

/** @type {(text: string, spans: Span[]) => Child} */
const marked = (text, spans) => [
  spans.map(([start, end], index) => [
    text.slice(spans[index - 1]?.[1] ?? 0, start),
    start < end && h("mark", {}, text.slice(start, end)),
  ]),
  text.slice(spans.at(-1)?.[1] ?? 0),
];

/** @type {(column: string, values: unknown[]) => Child} */
function whole(column, values) {
  const texts = values.map(textOf);
  const isChange = texts.length > 1;
  const shown = marks(texts);
  const pane = (/** @type {string} */ text, /** @type {number} */ side) =>
    h(
      "section",
      { class: isChange && ["delete", "insert"][side] },
      h(
        "p.muted",
        {},
        isChange && h("b", {}, ["Before", "After"][side], " · "),
        plural([...text].length, "character"),
      ),
      h("pre", { tabindex: 0 }, absence(values[side]) || shown[side]),
    );
  const onmount = (/** @type {HTMLDialogElement} */ dialog) => {
    dialog.showModal();
    for (const pre of dialog.querySelectorAll("pre")) {
      pre.querySelector("mark")?.scrollIntoView({ block: "center" });
    }
  };
  const close = {
    "aria-label": "Close",
    onclick: () => document.querySelector("dialog")?.close(),
  };
  return h(
    "dialog.panel.cell",
    { "aria-label": column, closedby: "any", onmount, onclose: closeCell },
    h("header", {}, h("h2", {}, column), h("button.square.quiet", close, icon("close"))),
    h("div", {}, texts.map(pane)),
  );
}
