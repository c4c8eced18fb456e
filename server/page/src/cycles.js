// The cycles that this tab has started. Each is followed by events, since a browser allows a site
// only six connections, and a request that waited for the end would hold one.

import * as api from "./api.js";
import { plural } from "./format.js";
import { announce, faultOf, redraw } from "./session.js";

/**
 * `runs` has each function's latest run since the press. `ends` has whether each cycle that has
 * ended since then was ok, as this one's end may arrive before its number does.
 * @typedef {{ started?: api.Started, runs: Map<string, api.Run>, ends: Map<number, boolean> }} Press
 */

/**
 * By the function that was asked for, or by `null` for all of them.
 * @type {Map<string | null, Press>}
 */
const presses = new Map();

/** @type {(name: string | null) => boolean} */
export const isUnderWay = (name) => presses.has(name);

/** @type {(name: string | null) => Promise<void>} */
export async function start(name) {
  if (isUnderWay(name)) return;
  /** @type {Press} */
  const press = { runs: new Map(), ends: new Map() };
  presses.set(name, press);
  redraw();
  try {
    press.started = await api.run(name === null ? [] : [name]);
    settle();
  } catch (error) {
    presses.delete(name);
    announce("failed", faultOf(error));
  }
}

/** @type {(news: import("./events.js").News) => void} */
export function track(news) {
  // After a gap in the events, a cycle's end may never be heard of.
  if (news.event === "ready" || news.event === "lagged") presses.clear();
  for (const { runs, ends } of presses.values()) {
    if (news.event === "run") runs.set(news.function, news);
    if (news.event === "cycle") ends.set(news.cycle, news.ok);
  }
  settle();
}

function settle() {
  for (const [name, { started, runs, ends }] of presses) {
    if (!started || !ends.has(started.cycle)) continue;
    presses.delete(name);
    const own = [...runs.values()].filter((run) => started.functions.includes(run.function));
    report(own, ends.get(started.cycle) === true);
  }
}

/** @type {(runs: api.Run[], ok: boolean) => void} */
function report(runs, ok) {
  const failed = runs.find((run) => run.error && run.status !== "cancelled");
  const cancelled = runs.find((run) => run.status === "cancelled");
  const ran = `Ran ${plural(runs.length, "function")}`;
  if (failed?.error) announce("failed", failed.error);
  else if (cancelled) announce("cancelled", { message: `Cancelled \`${cancelled.function}\`` });
  else if (!ok) announce("failed", { message: `${ran}, and not all that had to run` });
  else announce("fresh", { message: runs.length ? ran : "Nothing had to run" });
}
