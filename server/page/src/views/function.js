// One function: what it reads and writes, and its runs.

import * as api from "../api.js";
import { controls } from "../controls.js";
import { h } from "../dom.js";
import { duration, moment, size } from "../format.js";
import { icon } from "../icons.js";
import {
  empty,
  faultBox,
  fullName,
  heading,
  listing,
  notice,
  remarks,
  tableLink,
} from "../parts.js";
import { link } from "../route.js";
import { session } from "../session.js";
import { badge, badges, reason, result } from "../states.js";
import { FIGURES, figures, figuresSoFar, notes } from "./run-lines.js";

/** @typedef {import("../dom.js").Child} Child */

/** @type {import("../session.js").View} */
export async function functionView({ name }) {
  const fn = session.graph.functions.find((it) => it.name === name);
  if (!fn) throw new api.Refusal(404, { message: `there is no function \`${name}\`` });
  const runs = await api.runs({ function: name });
  const trace = h("a.button", { href: link("", "", { q: name }) }, icon("graph"), "Trace");
  const others = fn.triggers.filter((table) => !fn.reads.includes(table));
  return () => [
    heading([fullName(name), badges(fn)], [fn.role, fn.schedule], trace, controls(fn, "primary")),
    reason(fn),
    h(
      "div.sheet",
      {},
      h(
        "dl.links",
        {},
        tables("Reads", fn.reads),
        tables("Runs after", others),
        tables("Writes", fn.outputs),
        fact("Lag", fn.log && duration(fn.log.lag_seconds * 1000)),
        fact("Log held", typeof fn.log?.held_bytes === "number" && size(fn.log.held_bytes)),
      ),
      runs.length || fn.running
        ? h(
            "section",
            {},
            h("h2", {}, "Latest runs"),
            listing(
              ["Started", "Result", ...FIGURES],
              [fn.running && inProgress(fn.running), runs.map(line)],
            ),
          )
        : empty("runs", "It has never run"),
    ),
  ];
}

/** @type {(title: string, text: string | false | undefined) => Child} */
const fact = (title, text) => !!text && [h("dt", {}, title), h("dd", {}, text)];

/** @type {(title: string, names: string[]) => Child} */
const tables = (title, names) =>
  names.length > 0 && [h("dt", {}, title), h("dd", {}, names.map(tableLink))];

/** @type {(running: api.Progress) => Child} */
const inProgress = (running) =>
  h(
    "tr",
    {},
    h("th", { scope: "row" }, moment(running.started)),
    h("td", {}, badge("running")),
    figuresSoFar(running),
  );

/** @type {(run: api.Run, index: number, runs: api.Run[]) => Child} */
function line(run, index, runs) {
  const said = (/** @type {api.Run | undefined} */ it) =>
    it && JSON.stringify([it.error, notes(it)]);
  const isRepeat = said(run) === said(runs[index - 1]);
  return [
    h(
      "tr",
      {},
      h("th", { scope: "row" }, moment(run.started)),
      h("td", {}, result(run.status, run.error && isRepeat ? " the same way" : "")),
      figures(run),
    ),
    !isRepeat && remarks(run.error && faultBox(run.error), ...notes(run).map(notice)),
  ];
}
