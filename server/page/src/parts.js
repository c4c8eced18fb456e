// Small pieces that several views are made of.

import { h } from "./dom.js";
import { ago, bare, collection, count, moment } from "./format.js";
import { icon } from "./icons.js";
import { link } from "./route.js";

/** @typedef {import("./dom.js").Child} Child */

/** @type {(name: string) => Child} */
export const fullName = (name) => [h("span.faint", {}, `${collection(name)}/`), bare(name)];

/** @type {(name: string) => Child} */
export const tableLink = (name) => h("a", { href: link("tables", name) }, fullName(name));

/** @type {(name: string) => Child} */
export const functionLink = (name) => h("a", { href: link("functions", name) }, fullName(name));

/** @type {(time: string) => Child} */
export const when = (time) => h("time", { datetime: time, title: moment(time) }, ago(time));

/**
 * The server's sentences mark names with backticks.
 * @type {(text: string) => Child}
 */
export const prose = (text) =>
  text.split(/`([^`]*)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part));

/**
 * A message's further lines quote a file and point into it, so they need letters of one width.
 * @type {(fault: import("./api.js").Fault) => Child}
 */
export function faultBox({ message, hint }) {
  const [first, ...quoted] = message.split("\n");
  return h(
    "div.fault",
    {},
    h("p", {}, prose(first)),
    quoted.length > 0 && h("pre", {}, quoted.join("\n")),
    hint && h("p.hint", {}, h("b", {}, "Hint "), prose(hint)),
  );
}

/** @type {(name: import("./icons.js").Icon, title: string, ...rest: Child[]) => Child} */
export const empty = (name, title, ...rest) =>
  h("div.empty", {}, icon(name), h("h2", {}, title), h("div", {}, rest));

/** @type {(title: Child, facts: Child[], ...actions: Child[]) => Child} */
export function heading(title, facts, ...actions) {
  const items = facts.filter(Boolean).map((fact) => h("li", {}, fact));
  return h(
    "header.heading",
    {},
    h("div", {}, h("h1", {}, title), h("ul.facts", {}, items)),
    h("div.actions", {}, actions),
  );
}

/**
 * A table of facts. A title that starts with `#` is that of a column of numbers.
 * @type {(titles: string[], rows: Child) => Child}
 */
export function listing(titles, rows) {
  const cell = (/** @type {string} */ title) =>
    h("th", { scope: "col", class: title.startsWith("#") && "number" }, title.replace("#", ""));
  const head = h("thead", {}, h("tr", {}, titles.map(cell)));
  return h("div.panel", {}, h("table.listing", {}, head, h("tbody", {}, rows)));
}

/**
 * A line of a listing that says more about the one above it, if there is anything to say.
 * @type {(...said: Child[]) => Child}
 */
export const remarks = (...said) =>
  said.some(Boolean) && h("tr.remarks", {}, h("td", { colspan: 7 }, said));

/** @type {(text: string) => Child} */
export const notice = (text) => h("p.notice", {}, prose(text));

/**
 * @type {(changes: { inserted: number, updated: number, deleted: number,
 *   column_changes?: string[] }) => Child}
 */
export function tally({ inserted, updated, deleted, column_changes: columns = [] }) {
  const isSame = inserted + updated + deleted + columns.length === 0;
  return h(
    "span.tally",
    {},
    inserted > 0 && h("span.insert", {}, `+${count(inserted)} added`),
    updated > 0 && h("span.update", {}, `~${count(updated)} changed`),
    deleted > 0 && h("span.delete", {}, `−${count(deleted)} removed`),
    columns.length > 0 && h("span.update", {}, "columns changed"),
    isSame && h("span.faint", {}, "no change"),
  );
}
