// The states of functions, tables and runs, in words and signs. The server alone decides them.

import { h } from "./dom.js";
import { brief, elapsed } from "./format.js";
import { icon } from "./icons.js";
import { functionLink, prose } from "./parts.js";

/** @typedef {import("./api.js").State} State */
/** @typedef {import("./api.js").Status} Status */
/** @typedef {Partial<import("./api.js").Standing>} Standing */
/** @typedef {import("./dom.js").Child} Child */

/**
 * Each state's name and meaning, with those that need attention first.
 * @type {Record<State, { name: string, means: string }>}
 */
export const STATES = {
  failed: { name: "failed", means: "Its last run failed" },
  held_up: { name: "held up", means: "It waits for a function upstream that has stopped" },
  overdue: { name: "overdue", means: "A table is older than its max_age" },
  cancelled: { name: "cancelled", means: "It stays stopped until a new trigger or Run" },
  paused: { name: "paused", means: "It doesn't run until it is resumed" },
  behind: { name: "behind", means: "It has yet to take a change" },
  running: { name: "running", means: "A run is in progress" },
  fresh: { name: "fresh", means: "It is up to date" },
  new: { name: "not run", means: "It has never run" },
  orphaned: { name: "orphaned", means: "No function of the project makes it" },
};

/**
 * The states that last until someone does something.
 * @type {State[]}
 */
export const STUCK = ["failed", "held_up", "overdue", "cancelled", "paused"];

/** @type {Record<Status, State>} */
const LOOKS = {
  ok: "fresh",
  failed: "failed",
  cancelled: "cancelled",
  timed_out: "failed",
  interrupted: "failed",
};

/** @type {(state: State) => string} */
export const stateName = (state) => STATES[state].name;

/** @type {(state: State, label: string, title?: string) => Child} */
const sign = (state, label, title) => h("span.badge", { class: state, title }, icon(state), label);

/** @type {(state: State, why?: string | null) => Child} */
export const badge = (state, why) => sign(state, stateName(state), why ?? STATES[state].means);

/**
 * A state's badge and what goes beside it. A function that is paused may still be ending its run.
 * @type {(standing: Standing & { paused?: boolean }) => Child}
 */
export const badges = ({ state, why, by, paused }) => [
  state && badge(state, why),
  paused && state !== "paused" && badge("paused"),
  state === "behind" && why && h("span.why.beside", { title: why }, linked(why, by)),
];

/** @type {(status: Status, suffix: string) => Child} */
export const result = (status, suffix) => sign(LOOKS[status], status.replace("_", " ") + suffix);

/** @type {(running: import("./api.js").Progress) => string} */
export const progress = ({ started, rows }) =>
  rows > 0 ? `${elapsed(started)} · ${brief(rows)} row${rows > 1 ? "s" : ""}` : elapsed(started);

/**
 * A line on why a function or a table is in its state. What ticks is behind for a moment at each
 * tick, and a line for that would shake the page, so it is said beside the badge.
 * @type {(standing: Standing) => Child}
 */
export const reason = ({ state, why, by }) =>
  state !== "behind" && why && h("p.notice.why", { class: state }, linked(why, by));

/**
 * A sentence in which the function that is the cause is a link.
 * @type {(why: string, by?: string | null) => Child}
 */
function linked(why, by) {
  if (!by) return prose(why);
  const [first, ...rest] = why.split(`\`${by}\``).map(prose);
  return rest.length
    ? [first, rest.map((part) => [functionLink(by), part])]
    : [first, " (see ", functionLink(by), ")"];
}
