// The buttons that change something: run, cancel, pause and resume.

import * as api from "./api.js";
import { isUnderWay, start } from "./cycles.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { attempt, session } from "./session.js";

/** @typedef {import("./dom.js").Child} Child */

/**
 * `refusal` says why it can't be pressed, if it can't. It keeps the focus meanwhile.
 * @type {(label: Child, action: () => unknown,
 *   options?: { look?: string, refusal?: string | false }) => Child}
 */
export function writeButton(label, action, { look, refusal } = {}) {
  const title =
    (!session.mayWrite && "This token may only read") ||
    (session.outage && "The server doesn't answer") ||
    refusal;
  // By a double click's second half, Run has become Cancel, or Pause has become Resume.
  const onclick = (/** @type {MouseEvent} */ { detail }) => {
    if (!title && detail < 2) action();
  };
  return h("button", { class: look, title, "aria-disabled": title && "true", onclick }, label);
}

/** @type {(name: string | null) => string | false} */
const underWay = (name) => isUnderWay(name) && "The cycle that you started is still under way";

export const runAllButton = () =>
  writeButton([icon(isUnderWay(null) ? "running" : "play"), "Run all"], () => start(null), {
    look: "primary",
    refusal: underWay(null),
  });

/** @type {(fn: api.Fn, look?: string) => Child} */
export const controls = (fn, look) => [
  fn.paused ? resumeButton(fn) : pauseButton(fn),
  fn.state === "running" ? cancelButton(fn) : runButton(fn, look),
];

/** @type {(fn: api.Fn, look?: string) => Child} */
function runButton({ state, paused, declared_as: name }, look) {
  const label = state === "failed" ? [icon("retry"), "Retry"] : [icon("play"), "Run"];
  const refusal = (paused && "Resume it first") || underWay(name);
  return writeButton(label, () => start(name), { look, refusal });
}

/** @type {(fn: api.Fn) => Child} */
function cancelButton({ running, declared_as: name }) {
  const cancel = async () =>
    (await api.cancel(name)).was_running ? `Cancelled \`${name}\`` : "It had ended already";
  const refusal = !running && "Another process runs it";
  return writeButton([icon("stop"), "Cancel"], () => attempt(cancel), { refusal });
}

/** @type {(fn: api.Fn) => Child} */
function pauseButton({ state, declared_as: name }) {
  const pause = async () => {
    await api.pause(name);
    return `Paused \`${name}\`${state === "running" ? ". The run in progress goes on" : ""}`;
  };
  return writeButton([icon("pause"), "Pause"], () => attempt(pause));
}

/** @type {(fn: api.Fn) => Child} */
function resumeButton({ declared_as: name }) {
  const resume = async () => {
    await api.resume(name);
    return `Resumed \`${name}\``;
  };
  return writeButton([icon("resume"), "Resume"], () => attempt(resume));
}
