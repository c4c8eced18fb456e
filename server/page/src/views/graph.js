// The graph: every function and table, or the lineage of those that were searched for.

import { runAllButton } from "../controls.js";
import { h } from "../dom.js";
import { bare, plural } from "../format.js";
import { icon } from "../icons.js";
import { empty, heading, prose } from "../parts.js";
import { current, here, link } from "../route.js";
import { redraw, session } from "../session.js";
import { STATES } from "../states.js";
import { canvas } from "./canvas.js";
import { edgesOf } from "./diagram.js";

/** @typedef {import("../api.js").Fn} Fn */
/** @typedef {import("../dom.js").Child} Child */
/** @typedef {import("../api.js").State} State */

/** The other states have a filter only while a function is in them. */
const ALWAYS_LISTED = ["failed", "behind", "running", "fresh"];

/** @type {import("../session.js").View} */
export const graphView = async () => () => {
  const { functions, tables } = session.graph;
  const { q = "", state } = current().query;
  const matches = matcher(q, functions);
  const stands = (/** @type {Fn} */ fn) =>
    (!state || fn.state === state) && (!q || [fn.name, ...fn.outputs].some(matches));
  /** @type {(fn: Fn, table: string) => boolean} */
  const leads = (fn, table) => stands(fn) && (!q || matches(fn.name) || matches(table));
  const shown = lineage(functions, stands, leads);
  const totals = [plural(functions.length, "function"), plural(tables.length, "table")];
  return [
    heading("Graph", totals, runAllButton()),
    h("div.toolbar", {}, filters(functions, state), finder(q)),
    shown.length ? canvas(location.hash, shown, stands, matches) : nothing(functions.length > 0),
  ];
};

/**
 * A whole name matches only itself, and any other text matches the names that hold it.
 * @type {(q: string, functions: Fn[]) => (name: string) => boolean}
 */
function matcher(q, functions) {
  const sought = q.toLowerCase();
  const is = (/** @type {string} */ name) =>
    [name, bare(name)].some((it) => it.toLowerCase() === sought);
  if (functions.some((fn) => [fn.name, ...fn.outputs].some(is))) return is;
  return (name) => q !== "" && name.toLowerCase().includes(sought);
}

/**
 * The functions that stand out, all that is upstream of them, and all that is downstream of those of
 * their tables that lead on.
 * @type {(functions: Fn[], stands: (fn: Fn) => boolean,
 *   leads: (fn: Fn, table: string) => boolean) => Fn[]}
 */
function lineage(functions, stands, leads) {
  const edges = edgesOf(functions);
  const [above, below] = [functions.map(stands), functions.map(() => false)];
  for (const { from, to, table } of edges) {
    below[to] ||= below[from] || leads(functions[from], table);
  }
  for (const { from, to } of edges.toReversed()) above[from] ||= above[to];
  return functions.filter((_, index) => above[index] || below[index]);
}

/** @type {(functions: Fn[], active: string | undefined) => Child} */
function filters(functions, active) {
  const filter = (/** @type {State} */ state) => {
    const { length } = functions.filter((fn) => fn.state === state);
    const props = {
      href: here({ state: state === active ? null : state }),
      class: length > 0 && state,
      title: STATES[state].means,
      "aria-current": state === active && "true",
    };
    const isShown = length > 0 || ALWAYS_LISTED.includes(state) || state === active;
    return isShown && h("a.chip", props, icon(state), h("b", {}, length), STATES[state].name);
  };
  const states = /** @type {State[]} */ (Object.keys(STATES));
  return h("nav.chips", { "aria-label": "States" }, states.map(filter));
}

/** @type {(q: string) => Child} */
function finder(q) {
  const oninput = (/** @type {{ target: HTMLInputElement }} */ { target }) => {
    history.replaceState(null, "", here({ q: target.value }));
    redraw();
  };
  const label = "Trace a table or function";
  const props = { type: "search", placeholder: label, "aria-label": label, value: q, oninput };
  return h("label.search", {}, icon("search"), h("input", props));
}

/** @type {(isFiltered: boolean) => Child} */
const nothing = (isFiltered) =>
  isFiltered
    ? empty("search", "Nothing matches", h("a", { href: link("") }, "Show the whole graph"))
    : empty(
        "graph",
        "No functions yet",
        prose("Add a `[publisher]` to `tablecast.toml`, and it shows here as you save."),
      );
