// Shows the view that the address names, and keeps it in step with the server.

import * as api from "./api.js";
import { closeCell, openCell } from "./cell.js";
import { track } from "./cycles.js";
import { h, render } from "./dom.js";
import { follow } from "./events.js";
import { keySheet, pressed } from "./keys.js";
import { banners, toasts } from "./messages.js";
import { empty, faultBox } from "./parts.js";
import { current } from "./route.js";
import { faultOf, forgetAnswers, session } from "./session.js";
import { applyTheme, sidebar } from "./sidebar.js";
import { functionView } from "./views/function.js";
import { graphView } from "./views/graph.js";
import { runsView } from "./views/runs.js";
import { signIn } from "./views/sign-in.js";
import { sqlView } from "./views/sql.js";
import { tableView } from "./views/table.js";

/** @typedef {import("./dom.js").Child} Child */

const VIEWS = new Map([
  ["", graphView],
  ["runs", runsView],
  ["sql", sqlView],
  ["tables", tableView],
  ["functions", functionView],
]);

/** However fast tables tick, the page rests between two looks: this long, or thrice the last look. */
const REST_MS = 250;

/** Progress, ages and what other processes do send no event, so the page also looks this often. */
const POLL_MS = { running: 1000, idle: 3000 };

const app = /** @type {Element} */ (document.getElementById("app"));

/** @type {{ key: string, draw: () => Child }} */
let shown = {
  key: "loading",
  draw: () =>
    h(
      "div.skeleton",
      { role: "status", "aria-label": "Loading" },
      [1, 2, 3].map(() => h("i")),
    ),
};
let isLoading = false;
let isLocked = false;
let isStale = false;
let isRefreshing = false;
let isDrawDue = false;
let latestLoad = 0;
let nextPoll = 0;
let following = new AbortController();

/** Drawing can fire events that ask for more of it, as when it removes what has the focus. */
function draw() {
  if (isDrawDue) return;
  isDrawDue = true;
  queueMicrotask(() => {
    isDrawDue = false;
    render(app, isLocked ? signIn() : frame());
  });
}

/** @returns {Child} */
function frame() {
  const skip = () => document.querySelector("main")?.focus();
  const props = { key: shown.key, tabindex: -1, "aria-busy": String(isLoading) };
  app.classList.toggle("outage", session.outage !== null);
  return [
    h("button.skip", { onclick: skip }, "Skip to the content"),
    sidebar(),
    h("div.stage", {}, banners(), h("main", props, shown.draw())),
    toasts(),
    keySheet(),
    openCell(),
  ];
}

/** @type {(error: unknown) => () => Child} */
function trouble(error) {
  const isMissing = error instanceof api.Refusal && error.status === 404;
  const title = isMissing ? "Not found" : "This can't be shown";
  return () => empty(isMissing ? "search" : "warning", title, faultBox(faultOf(error)));
}

/**
 * Fetches the current view, while the last one stays in sight.
 * @param {"arrival" | "refresh"} cause
 */
async function load(cause) {
  const [route, own] = [current(), ++latestLoad];
  const view = VIEWS.get(route.view);
  const missing = new api.Refusal(404, { message: "this address names no view" });
  const loaded = await (view?.(route, cause) ?? Promise.reject(missing)).catch(trouble);
  if (own !== latestLoad) return;
  shown = { key: `${route.view}/${route.name}`, draw: loaded };
  isLoading = false;
  document.title = `${route.name || route.view || "graph"} · Tablecast`;
  draw();
}

/** Reads the graph and the view again. */
async function look() {
  try {
    if (!session.seen) session.mayWrite = (await api.me()).may === "write";
    session.graph = await api.graph();
    session.seen = new Date().toISOString();
    session.outage = null;
    draw();
    // A view that is slow to arrive would otherwise be overtaken, and fetched twice.
    if (isLoading) isStale = true;
    else await load("refresh");
  } catch (error) {
    isLocked = error instanceof api.Refusal && error.status === 401;
    if (isLocked) following.abort();
    lose(faultOf(error));
  }
}

/** @param {api.Fault} fault */
function lose(fault) {
  session.outage = fault;
  if (!session.seen) shown = { key: "trouble", draw: trouble(new api.Refusal(0, fault)) };
  draw();
}

/** Looks now, and again in a while. Calls that pile up become one. */
async function refresh() {
  isStale = true;
  if (isRefreshing) return;
  isRefreshing = true;
  clearTimeout(nextPoll);
  let rest = 0;
  while (isStale) {
    isStale = false;
    const started = performance.now();
    await look();
    rest = Math.min(Math.max(REST_MS, 3 * (performance.now() - started)), 5000);
    await new Promise((resolve) => setTimeout(resolve, rest));
  }
  isRefreshing = false;
  if (following.signal.aborted) return;
  const isRunning = session.graph.functions.some((fn) => fn.state === "running");
  nextPoll = setTimeout(refresh, POLL_MS[isRunning ? "running" : "idle"] - rest);
}

/** @param {import("./events.js").News} news */
function hear(news) {
  // This may be another store, in which the same numbers name other versions.
  if (news.event === "ready") forgetAnswers();
  if (news.event === "silent") {
    api.abandonReads();
    lose(api.NO_ANSWER);
  }
  track(news);
  refresh();
}

/** A browser allows a site six connections, so a hidden tab gives up its own. */
function connect() {
  following.abort();
  if (document.hidden || isLocked) return;
  following = new AbortController();
  follow(hear, following.signal);
}

addEventListener("hashchange", () => {
  if (!session.seen) return;
  isLoading = true;
  closeCell();
  load("arrival");
});
addEventListener("redraw", draw);
addEventListener("refresh", refresh);
addEventListener("resize", draw);
addEventListener("keydown", pressed);
document.addEventListener("visibilitychange", connect);
applyTheme();
draw();
connect();
