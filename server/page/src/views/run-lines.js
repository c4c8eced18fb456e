// The parts of a run's line in a list: its figures and its notes.

import { h } from "../dom.js";
import { count, duration, elapsed, plural } from "../format.js";

/** @typedef {import("../api.js").Run} Run */
/** @typedef {import("../dom.js").Child} Child */

export const FIGURES = ["#Took", "#Rows read", "#Rows written"];

/** @type {(run: Run | null) => Child} */
export function figures(run) {
  const took = run && duration(Date.parse(run.finished) - Date.parse(run.started));
  const counts = run && !run.error ? [run.rows_read, run.rows_written].map(count) : [null, null];
  return [took, ...counts].map((text) => h("td.number", {}, text ?? h("span.faint", {}, "–")));
}

/** @type {(running: import("../api.js").Progress) => Child} */
export const figuresSoFar = ({ started, rows }) => [
  h("td.number", {}, elapsed(started)),
  h("td.number", { colspan: 2 }, `${plural(rows, "row")} so far`),
];

/**
 * How each of a transformer's tables was computed, and then the run's notices.
 * @type {(run: Run) => string[]}
 */
export function notes(run) {
  const how = run.computed.map(({ table, why_full }) =>
    why_full
      ? `\`${table}\` was computed in full, since ${why_full}`
      : `\`${table}\` was computed incrementally`,
  );
  return [...how, ...run.notices];
}
