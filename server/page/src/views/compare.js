// Two versions of a table, with the cells that differ marked.

import * as api from "../api.js";
import { h } from "../dom.js";
import { reference } from "../format.js";
import { grid, isChanged } from "../grid.js";
import { PAGE_ROWS, pageOf, pager } from "../pager.js";
import { empty, faultBox, notice, tally } from "../parts.js";
import { go, here } from "../route.js";
import { faultOf, remember } from "../session.js";

/** @typedef {import("../dom.js").Child} Child */

const SIGNS = { insert: "+", update: "~", delete: "−" };

/** @type {import("./table.js").Tab} */
export async function compareTab({ name, version: head }, query) {
  if (head.number === 1) {
    return () => empty("table", "Nothing to compare yet", "This table has only its first version.");
  }
  const [address, page] = [location.hash, pageOf(query.page)];
  const asked = { from: query.from ?? "HEAD~1", to: query.to ?? "HEAD" };
  try {
    const to = await numberOf(name, asked.to);
    const from = await numberOf(name, query.from ?? String(Math.max(1, Number(to) - 1)));
    // With numbers in it, the address shows the same to everyone, however the table goes on.
    const pinned = here({ from, to });
    if (location.hash === address && pinned !== address) history.replaceState(null, "", pinned);
    const wanted = { from, to, offset: (page - 1) * PAGE_ROWS, limit: PAGE_ROWS };
    const difference = await remember(["diff", name, wanted], () => api.diff(name, wanted));
    const { columns, changes, inserted, updated, deleted, column_changes } = difference;
    const lines = changes.map(({ op, row, before }) => {
      const label = h("span", { role: "img", "aria-label": op }, SIGNS[op]);
      return { row, before, label, look: op };
    });
    const range = `Version ${difference.from.number} → ${difference.to.number}`;
    const summary = h("p.summary", {}, h("b", {}, range), tally(difference));
    return () => [
      h("div.toolbar", {}, ends({ from, to }), summary, pager(page, inserted + updated + deleted)),
      column_changes.length > 0 && h("div", {}, column_changes.map(notice)),
      lines.length ? grid(location.hash, changedFirst(columns, lines), lines) : same(difference),
    ];
  } catch (error) {
    if (!(error instanceof api.Refusal && error.status >= 400)) throw error;
    return () => [
      h("div.toolbar", {}, ends(asked)),
      empty("warning", "These can't be compared", faultBox(faultOf(error))),
    ];
  }
}

/** @type {(table: string, text: string) => Promise<string>} */
async function numberOf(table, text) {
  if (/^\d+$/.test(text)) return text;
  return String((await api.table(table, { at: reference(text) })).version.number);
}

/** @type {(difference: api.Difference) => Child} */
function same({ inserted, updated, deleted, column_changes }) {
  if (inserted + updated + deleted > 0) return empty("table", "This is past the last page");
  return column_changes.length
    ? empty("table", "Only the columns differ", "The rows are otherwise the same.")
    : empty("fresh", "No differences", "Both have the same rows.");
}

/** @type {(versions: { from: string, to: string }) => Child} */
const ends = ({ from, to }) =>
  h("div.ends", {}, picker("From", "from", from), picker("to", "to", to));

/** @type {(label: string, key: string, value: string) => Child} */
function picker(label, key, value) {
  const onchange = (/** @type {{ target: HTMLInputElement }} */ { target }) =>
    go(here({ [key]: target.value.trim(), page: null }));
  const title = "A version's number, a time, HEAD, HEAD~2 or INITIAL";
  return h("label", {}, label, h("input", { value, onchange, title, spellcheck: "false" }));
}

/**
 * The key, and then the columns that have a changed cell, which in a wide table would be out of sight.
 * @type {(columns: api.Column[], lines: import("../grid.js").Line[]) => api.Column[]}
 */
function changedFirst(columns, lines) {
  const rank = (/** @type {api.Column} */ column) =>
    column.key ? 2 : Number(lines.some((line) => isChanged(column, line)));
  return columns.toSorted((a, b) => rank(b) - rank(a));
}
