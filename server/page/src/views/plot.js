// The rows that each of a table's versions added, changed and removed, as bars.

import { h } from "../dom.js";
import { brief, moment } from "../format.js";

/** @typedef {import("../api.js").Version} Version */
/** @typedef {import("../dom.js").Child} Child */

/**
 * Rows that came go up, and rows that went go down. A first load is often far larger than all that
 * follows, and then the scale is logarithmic.
 * @type {(versions: Version[], changes: (version: Version) => string | false,
 *   note: string | false) => Child}
 */
export function plot(versions, changes, note) {
  const sizes = versions.map((it) => Math.max(it.inserted, it.updated, it.deleted));
  const top = Math.max(1, ...sizes);
  const isLog = top > 50 * (sizes.toSorted((a, b) => a - b)[(sizes.length - 1) >> 1] || 1);
  const scale = isLog ? Math.log1p : Number;
  const up = Math.max(1, ...versions.flatMap((it) => [it.inserted, it.updated]));
  const down = Math.max(...versions.map((it) => it.deleted));
  // Each half is as high as its highest bar, unless that would leave it a sliver.
  const [above, below] = [up, down].map((rows) => Math.max(scale(rows), scale(top) / 10));
  const halves = { gridTemplateRows: `${100 * above}fr ${100 * below}fr` };
  /** @type {(look: string, rows: number, half: number) => Child} */
  const bar = (look, rows, half) =>
    rows > 0 && h("i", { class: look, style: { height: `${(100 * scale(rows)) / half}%` } });
  const bars = (/** @type {Version} */ it) => {
    const title = `Version ${it.number}, ${moment(it.time)}: +${it.inserted} ~${it.updated} −${it.deleted}`;
    return h(
      "a",
      { href: changes(it), title, tabindex: -1, style: halves },
      h("span", {}, bar("insert", it.inserted, above), bar("update", it.updated, above)),
      h("span", {}, bar("delete", it.deleted, below)),
    );
  };
  /** @type {(sign: string, rows: number, half: number) => Child} */
  const mark = (sign, rows, half) => scale(rows) === half && h("span.mark", {}, sign, brief(rows));
  const ends = [...new Set([versions[0], versions[versions.length - 1]])];
  const legend = Object.entries({ insert: "added", update: "changed", delete: "removed" });
  return h(
    "figure.panel.plot",
    {},
    h(
      "figcaption",
      {},
      h("b", {}, "Rows in each version", isLog && h("span.faint", {}, " · logarithmic")),
      note && h("span", {}, note),
      legend.map(([look, word]) => h("span", {}, h("i", { class: look }), word)),
    ),
    h(
      "div.axis",
      { style: halves },
      h("div", {}, mark("+", up, above), h("span", {}, 0)),
      h("div", {}, mark("−", down, below)),
    ),
    h("div.bars", { "aria-hidden": "true" }, versions.map(bars)),
    h(
      "div.times",
      {},
      ends.map((it) => h("span", {}, moment(it.time))),
    ),
  );
}
