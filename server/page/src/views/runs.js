// What needs attention, and each function's latest run.

import { h } from "../dom.js";
import { count, duration, plural } from "../format.js";
import { icon } from "../icons.js";
import {
  badge,
  empty,
  faultBox,
  functionLink,
  heading,
  listing,
  prose,
  runAllButton,
  runButton,
  tableLink,
  when,
} from "../parts.js";
import { link } from "../route.js";
import { session } from "../session.js";

/** @typedef {import("../api.js").Fn} Fn */
/** @typedef {import("../api.js").Run} Run */
/** @typedef {import("../dom.js").Child} Child */

export const FIGURES = ["#Took", "#Rows read", "#Rows written"];

/** @type {(run: Run | null) => Child} */
export function figures(run) {
  const took = run && duration(Date.parse(run.finished) - Date.parse(run.started));
  const counts = run && !run.error ? [run.rows_read, run.rows_written].map(count) : [null, null];
  return [took, ...counts].map((text) => h("td.number", {}, text ?? h("span.faint", {}, "–")));
}

/**
 * How each of a transformer's tables was computed, and then the run's notices.
 * @type {(run: Run) => string[]}
 */
export function notes(run) {
  const how = run.computed.map(({ table, why_not }) =>
    why_not
      ? `\`${table}\` was computed in full, since ${why_not}`
      : `\`${table}\` was computed incrementally`,
  );
  return [...how, ...run.notices];
}

/**
 * A line under a run's own, for its error and its notices.
 * @type {(notices: string[], error?: import("../api.js").Fault | null) => Child}
 */
export function remarks(notices, error) {
  const all = [error && faultBox(error), notices.map((text) => h("p.notice", {}, prose(text)))];
  return (error || notices.length > 0) && h("tr.remarks", {}, h("td", { colspan: 7 }, all));
}

/** @type {import("../session.js").View} */
export const runsView = async () => () => {
  const { functions, tables } = session.graph;
  const failed = functions.filter((fn) => fn.last_run?.error);
  const quarantines = tables.filter((it) => it.name.endsWith("_quarantine") && it.version.rows);
  const summary = failed.length
    ? `${plural(failed.length, "function")} failed`
    : "Nothing has failed";
  const titles = ["Function", "State", "Last run", ...FIGURES, ""];
  const content = [
    h(
      "section",
      { hidden: failed.length + quarantines.length === 0 },
      h("h2", {}, "Needs attention"),
      failed.map(failure),
      quarantines.map(quarantine),
    ),
    h(
      "section",
      {},
      h("h2", {}, "The latest run of each function"),
      listing(titles, functions.map(latest)),
    ),
  ];
  return [
    heading("Runs", [summary], runAllButton()),
    functions.length ? h("div.sheet", {}, content) : empty("runs", "No functions to run"),
  ];
};

/** @type {(fn: Fn) => Child} */
const failure = (fn) =>
  fn.last_run?.error &&
  h(
    "article.panel.alert.failed",
    {},
    icon("failed"),
    h("h3", {}, functionLink(fn.name), h("span.muted", {}, " failed ", when(fn.last_run.finished))),
    runButton(fn),
    faultBox(fn.last_run.error),
  );

/** @type {(table: import("../api.js").Table) => Child} */
const quarantine = ({ name, version }) =>
  h(
    "article.panel.alert.behind",
    {},
    icon("warning"),
    h(
      "h3",
      {},
      tableLink(name.replace(/_quarantine$/, "")),
      h("span.muted", {}, ` has ${plural(version.rows, "row")} in quarantine`),
    ),
    h("a.button", { href: link("tables", name) }, "See why"),
  );

/** @type {(fn: Fn) => Child} */
const latest = (fn) => [
  h(
    "tr",
    {},
    h("th", { scope: "row" }, functionLink(fn.name)),
    h("td", {}, badge(fn.state)),
    h("td.muted", {}, fn.last_run ? when(fn.last_run.finished) : "never"),
    figures(fn.last_run),
    h("td.act", {}, runButton(fn)),
  ),
  remarks(fn.last_run ? notes(fn.last_run) : []),
];
