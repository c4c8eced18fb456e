// The picture of the graph: a card for each function with its tables, and edges to their readers.

import { h } from "../dom.js";
import { ago, bare, brief, collection } from "../format.js";
import { icon } from "../icons.js";
import { layout, WIDTH } from "../layout.js";
import { link } from "../route.js";
import { redraw, session } from "../session.js";
import { progress, stateName } from "../states.js";

/** @typedef {import("../api.js").Fn} Fn */
/** @typedef {import("../dom.js").Child} Child */
/** @typedef {import("../layout.js").Place} Place */
/** @typedef {{ from: number, to: number, table: string }} Edge */

/** The heights of a card's parts, which graph.css has too. */
const [HEAD, ROW, FOOT] = [52, 24, 8];
const MAX_ROWS = 12;

/**
 * The function whose edges stand out, since it is under the pointer or has the focus.
 * @type {string | null}
 */
let pointed = null;

/**
 * Each table that a function takes from one before it.
 * @type {(functions: Fn[]) => Edge[]}
 */
export function edgesOf(functions) {
  const producers = new Map(functions.flatMap((fn, at) => fn.outputs.map((table) => [table, at])));
  return functions.flatMap((fn, to) =>
    [...new Set([...fn.reads, ...fn.triggers])]
      .map((table) => ({ from: producers.get(table) ?? to, to, table }))
      .filter(({ from }) => from < to),
  );
}

/**
 * `matches` says which names were searched for, if any were.
 * @param {Fn[]} functions
 * @param {{ room: number, stands: (fn: Fn) => boolean, matches: (name: string) => boolean }} options
 */
export function diagram(functions, { room, stands, matches }) {
  const edges = edgesOf(functions);
  const readers = Map.groupBy(edges, (edge) => edge.table);
  const rank = (/** @type {string} */ table) =>
    matches(table) ? Number.MAX_SAFE_INTEGER : (readers.get(table)?.length ?? 0);
  const listed = functions.map(({ outputs }) => {
    if (outputs.length <= MAX_ROWS) return outputs;
    const first = outputs.toSorted((a, b) => rank(b) - rank(a)).slice(0, MAX_ROWS - 1);
    return outputs.filter((table) => first.includes(table));
  });
  const items = functions.map(({ name, outputs }, index) => ({
    group: collection(name),
    height: HEAD + (outputs.length && Math.min(outputs.length, MAX_ROWS) * ROW + FOOT),
    parents: edges.filter(({ to }) => to === index).map(({ from }) => from),
  }));
  const { places, width, height } = layout(items, room);

  const line = (/** @type {Edge} */ { from, to, table }) => {
    const row = listed[from].includes(table) ? listed[from].indexOf(table) : MAX_ROWS - 1;
    const { name, state, triggers } = functions[to];
    const isLit = pointed === name || pointed === functions[from].name;
    const looks = [state, isLit && "lit", !triggers.includes(table) && "passive"];
    return { d: path(places[from], row, places[to]), class: looks.filter(Boolean).join(" ") };
  };
  const lines = new Map(edges.map(line).map((props) => [props.d, h("path", props)]));
  const rows = new Map(session.graph.tables.map((table) => [table.name, table.version.rows]));
  const picture = [
    h("svg.edges", { width, height, "aria-hidden": "true" }, [...lines.values()]),
    functions.map((fn, at) => card(fn, places[at], listed[at], rows, stands(fn))),
  ];
  return { picture, width, height };
}

/** @type {(from: Place, row: number, to: Place) => string} */
function path(from, row, to) {
  let [x, y] = [from.x + WIDTH, from.y + HEAD + FOOT / 2 + (row + 0.5) * ROW];
  let text = `M${x} ${y}`;
  for (const stop of [...from.lanes.filter((lane) => lane.x < to.x), null]) {
    const next = stop ?? { x: to.x, y: to.y + HEAD / 2 };
    const bend = (x + next.x) / 2;
    text += `C${bend} ${y} ${bend} ${next.y} ${next.x} ${next.y}`;
    text += stop ? `h${WIDTH}` : "m-5 -3.5l5 3.5-5 3.5";
    [x, y] = [next.x + WIDTH, next.y];
  }
  return text;
}

/** @type {(fn: Fn) => string} */
function status({ state, running, last_run }) {
  if (running) return progress(running);
  return state === "fresh" && last_run ? ago(last_run.finished) : stateName(state);
}

/** @type {(fn: Fn, at: Place, listed: string[], rows: Map<string, number>, stands: boolean) => Child} */
function card(fn, at, listed, rows, stands) {
  const { name, role, state, why, schedule, outputs } = fn;
  const point = (/** @type {string | null} */ to) => () => {
    pointed = to;
    redraw();
  };
  const row = (/** @type {string} */ table) => {
    const count = rows.get(table);
    const look = count && table.endsWith("_quarantine") ? "quarantine" : count == null && "unmade";
    const props = { href: count != null && link("tables", table), title: table, class: look };
    const text = [
      h("span", {}, bare(table)),
      h("small", {}, count == null ? "not yet" : brief(count)),
    ];
    return h("a.output", props, icon(look === "quarantine" ? "warning" : "table"), text);
  };
  const [href, others] = [link("functions", name), outputs.length - listed.length];
  return h(
    "section.card",
    {
      class: `${state}${stands ? "" : " aside"}`,
      "aria-label": `${name}, ${stateName(state)}`,
      style: { left: `${at.x}px`, top: `${at.y}px`, width: `${WIDTH}px` },
      onpointerenter: point(name),
      onpointerleave: point(null),
    },
    h(
      "a.head",
      {
        href,
        title: [name, why ?? schedule].filter(Boolean).join("\n"),
        onfocus: point(name),
        onblur: point(null),
      },
      icon(state),
      h("b", {}, bare(name)),
      h("small", {}, `${collection(name)} · ${role}`),
      h("small.status", {}, status(fn)),
    ),
    outputs.length > 0 &&
      h(
        "div.outputs",
        {},
        listed.map(row),
        others > 0 && h("a.output.others", { href }, `and ${others} more`),
      ),
  );
}
