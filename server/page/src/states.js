// The states of functions, tables and runs, in words and signs. The server alone decides them.

import { h } from "./dom.js";
import { brief, elapsed } from "./format.js";
import { icon } from "./icons.js";
import { functionLink, prose } from "./parts.js";

/** @typedef {import("./api.js").State} State */
/** @typedef {import("./api.js").Status} Status */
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

/** @type {(status: Status) => string} */
export const statusName = (status) => status.replace("_", " ");

/** @type {(state: State, label: string, title?: string) => Child} */
const sign = (state, label, title) => h("span.badge", { class: state, title }, icon(state), label);

/** @type {(state: State) => Child} */
export const badge = (state) => sign(state, stateName(state), STATES[state].means);

/**
 * A function that is paused may still be ending its run.
 * @type {(fn: import("./api.js").Fn) => Child}
 */
export const badges = ({ state, paused }) => [
  badge(state),
  paused && state !== "paused" && badge("paused"),
];

/** @type {(status: Status, suffix: string) => Child} */
export const result = (status, suffix) => sign(LOOKS[status], statusName(status) + suffix);

/** @type {(running: import("./api.js").Progress) => string} */
export const progress = ({ started, rows }) =>
  rows > 0 ? `${elapsed(started)} · ${brief(rows)} rows` : elapsed(started);

/**
 * Why a function or a table is in its state, and the way to the function that causes it.
 * @type {(standing: Partial<import("./api.js").Standing>) => Child}
 */
export const reason = ({ state, why, by }) =>
  why &&
  h(
    "p.notice.why",
    { class: state },
    h("span", {}, prose(why)),
    by && h("span.cause", {}, "See ", functionLink(by)),
  );
