// What needs attention, and each function's latest run.

import { controls, runAllButton } from "../controls.js";
import { h } from "../dom.js";
import { plural } from "../format.js";
import { icon } from "../icons.js";
import {
  empty,
  faultBox,
  functionLink,
  heading,
  listing,
  notice,
  remarks,
  tableLink,
  when,
} from "../parts.js";
import { link } from "../route.js";
import { session } from "../session.js";
import { badges, reason, STUCK, stateName } from "../states.js";
import { FIGURES, figures, figuresSoFar, notes } from "./run-lines.js";

/** @typedef {import("../api.js").Fn} Fn */
/** @typedef {import("../dom.js").Child} Child */

/** @type {import("../session.js").View} */
export const runsView = async () => () => {
  const { functions, tables } = session.graph;
  // What is held up needs no attention of its own: its cause is listed.
  const causes = STUCK.filter((state) => state !== "held_up").flatMap(inState);
  const quarantines = tables.filter((it) => it.name.endsWith("_quarantine") && it.version.rows);
  const titles = ["Function", "State", "Last run", ...FIGURES, ""];
  const content = [
    h(
      "section",
      { hidden: causes.length + quarantines.length === 0 },
      h("h2", {}, "Needs attention"),
      causes.map(cause),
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
    heading("Runs", summary(), runAllButton()),
    functions.length ? h("div.sheet", {}, content) : empty("runs", "No functions to run"),
  ];
};

/** @type {(state: import("../api.js").State) => Fn[]} */
const inState = (state) => session.graph.functions.filter((fn) => fn.state === state);

/** @returns {string[]} */
function summary() {
  if (session.outage) return ["The present state is unknown"];
  const facts = STUCK.filter((state) => inState(state).length).map(
    (state) => `${plural(inState(state).length, "function")} ${stateName(state)}`,
  );
  if (session.graph.project_error) facts.unshift("The project failed to load");
  return facts.length ? facts : ["Nothing has failed"];
}

/** @type {(fn: Fn) => Child} */
function cause(fn) {
  const run = fn.state === "failed" ? fn.last_run : null;
  const said = h("span.muted", {}, ` ${stateName(fn.state)} `, run && when(run.finished));
  return h(
    "article.panel.alert",
    { key: fn.name, class: fn.state },
    icon(fn.state),
    h("h3", {}, functionLink(fn.name), said),
    h("div.actions", {}, controls(fn)),
    run?.error ? faultBox(run.error) : reason(fn),
  );
}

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
function latest(fn) {
  const isRunning = fn.state === "running";
  const run = isRunning ? null : fn.last_run;
  return [
    h(
      "tr",
      {},
      h("th.name", { scope: "row" }, functionLink(fn.name)),
      h("td.state", {}, badges(fn)),
      h("td.muted", {}, isRunning ? "now" : run ? when(run.finished) : "never"),
      fn.running ? figuresSoFar(fn.running) : figures(run),
      h("td.act", {}, controls(fn)),
    ),
    remarks(reason(fn), ...(fn.last_run ? notes(fn.last_run) : []).map(notice)),
  ];
}
