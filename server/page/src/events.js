// The server's stream of events. `EventSource` can't send a token, nor see the comments that tell a
// quiet server from a stuck one.

import { events } from "./api.js";

/**
 * The server's events, and two of the page's own: the stream is `broken`, or has gone `silent`.
 * @typedef {{ event: "ready" | "lagged" | "version" | "started" | "reloaded" | "reload_failed" }
 *   | { event: "broken" | "silent" }
 *   | ({ event: "run" } & import("./api.js").Run)
 *   | { event: "cycle", cycle: number, ok: boolean }} News
 */

const RECONNECT_MS = 2000;

/** The server sends something at least every two seconds. */
const SILENCE_MS = 6000;

/**
 * Tells of each event, and connects again whenever it must, until `signal` ends it.
 * @type {(tell: (news: News) => void, signal: AbortSignal) => Promise<void>}
 */
export async function follow(tell, signal) {
  while (!signal.aborted) {
    const event = await listen(tell, signal);
    if (!signal.aborted) tell({ event });
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
  }
}

/**
 * Reads one connection, and says how it ended.
 * @type {(tell: (news: News) => void, signal: AbortSignal) => Promise<"broken" | "silent">}
 */
async function listen(tell, signal) {
  const silence = new AbortController();
  const watch = () => setTimeout(() => silence.abort(), SILENCE_MS);
  let [timer, unfinished] = [watch(), ""];
  const write = (/** @type {string} */ text) => {
    clearTimeout(timer);
    timer = watch();
    const lines = (unfinished + text).split("\n");
    unfinished = lines.pop() ?? "";
    for (const line of lines) if (line.startsWith("data:")) tell(JSON.parse(line.slice(5)));
  };
  try {
    const { body } = await events(AbortSignal.any([signal, silence.signal]));
    await body?.pipeThrough(new TextDecoderStream()).pipeTo(new WritableStream({ write }));
  } catch {
    // The look at the graph that follows meets the same trouble, and shows it.
  }
  clearTimeout(timer);
  return silence.signal.aborted ? "silent" : "broken";
}
