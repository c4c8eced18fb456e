// Rows of data, in which NULL, empty text and changed cells can all be told apart.

import { cellContent } from "./cell.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";

/** @typedef {import("./api.js").Column} Column */
/** @typedef {import("./api.js").Row} Row */
/** @typedef {import("./dom.js").Child} Child */
/** @typedef {{ label: Child, row: Row, before?: Row | null, look?: string | false }} Line */

/** @type {(column: Column) => string | false} */
const alignment = ({ type }) => /^(u?int\d|float|decimal|wide_decimal)/.test(type) && "number";

/** @type {(column: Column, line: Line) => boolean} */
export const isChanged = ({ name }, { row, before }) =>
  before != null && JSON.stringify(before[name]) !== JSON.stringify(row[name]);

/** @type {(column: Column, line: Line) => Child} */
function cell(column, line) {
  const { name } = column;
  const values = isChanged(column, line) ? [line.before?.[name], line.row[name]] : [line.row[name]];
  const selector = values.length > 1 ? "td.changed" : "td";
  return h(selector, { class: alignment(column) }, cellContent(name, values));
}

/** @type {(column: Column) => Child} */
const title = (column) =>
  h(
    "th",
    { scope: "col", class: alignment(column), title: column.key && "Part of the key" },
    h("span", {}, column.key && icon("key"), column.name),
    h("small", {}, column.type),
  );

/**
 * `key` names what is shown, so that another page starts at its top and a new version doesn't.
 * @type {(key: string, columns: Column[], lines: Line[]) => Child}
 */
export function grid(key, columns, lines) {
  const row = (/** @type {Line} */ line) =>
    h(
      "tr",
      { class: line.look },
      h("th", { scope: "row" }, line.label),
      columns.map((column) => cell(column, line)),
      h("td.rest"),
    );
  return h(
    "div.panel.grid",
    { key, tabindex: 0, role: "region", "aria-label": "Rows" },
    h(
      "table",
      {},
      h("thead", {}, h("tr", {}, h("td.corner"), columns.map(title), h("td.rest"))),
      h("tbody", {}, lines.map(row)),
    ),
  );
}
