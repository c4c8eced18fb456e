// Steps through pages of rows or versions.

import { h } from "./dom.js";
import { count } from "./format.js";
import { icon } from "./icons.js";
import { here } from "./route.js";

/** @typedef {import("./dom.js").Child} Child */

export const PAGE_ROWS = 100;

const STEPS = /** @type {const} */ ([
  ["first", "First page"],
  ["prev", "Previous page"],
  ["next", "Next page"],
  ["last", "Last page"],
]);

/**
 * The page that an address asks for, from 1 up to the last that there is.
 * @type {(text: string | undefined, total?: number) => number}
 */
export function pageOf(text, total = 1e12) {
  return Math.max(1, Math.min(Math.trunc(Number(text)) || 1, Math.ceil(total / PAGE_ROWS)));
}

/** @type {(place: string, to: Record<(typeof STEPS)[number][0], string | false>) => Child} */
export function steps(place, to) {
  const buttons = STEPS.map(([rel, label]) => {
    const props = { rel, href: to[rel], role: "link", title: label, "aria-label": label };
    return h("a.button.square", { ...props, "aria-disabled": String(!to[rel]) }, icon(rel));
  });
  return h("nav.pager", { "aria-label": "Pages" }, h("span.muted", {}, place), buttons);
}

/** @type {(page: number, total: number) => Child} */
export function pager(page, total) {
  const [first, last] = [(page - 1) * PAGE_ROWS + 1, Math.min(page * PAGE_ROWS, total)];
  return (
    total > PAGE_ROWS &&
    steps(`${count(first)}–${count(last)} of ${count(total)}`, {
      first: page > 1 && here({ page: null }),
      prev: page > 1 && here({ page: page - 1 }),
      next: last < total && here({ page: page + 1 }),
      last: last < total && here({ page: Math.ceil(total / PAGE_ROWS) }),
    })
  );
}
