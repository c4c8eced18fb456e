// What the views share: the latest graph, what the user may do, and the way to be drawn again.

/** @typedef {import("./api.js").Fault} Fault */
/** @typedef {"fresh" | "failed" | "cancelled"} Look */

/**
 * A view fetches what it needs, and gives a function that describes it as often as is asked.
 * It is called on arrival at its address, and again at each refresh.
 * @typedef {(route: import("./route.js").Route, cause: "arrival" | "refresh")
 *   => Promise<() => import("./dom.js").Child>} View
 */

const TOAST_MS = 6000;
const REMEMBERED = 8;

export const session = {
  /** @type {import("./api.js").Graph} */
  graph: { functions: [], tables: [], project_error: null },
  /** @type {string | null} When the graph was last read. */
  seen: null,
  /** @type {Fault | null} Why it can't be read now. */
  outage: null,
  mayWrite: false,
  /** @type {(Fault & { look: Look }) | null} */
  toast: null,
};

export const redraw = () => void dispatchEvent(new Event("redraw"));

/** @type {(error: unknown) => Fault} */
export const faultOf = (error) => (error instanceof Error ? error : { message: String(error) });

/** @type {(look: Look, said: Fault) => void} */
export function announce(look, { message, hint }) {
  const toast = { look, message, hint };
  session.toast = toast;
  redraw();
  setTimeout(() => {
    if (session.toast === toast) session.toast = null;
    redraw();
  }, TOAST_MS);
}

/**
 * Does what the user asked for, says how it went, and has the graph read again.
 * @type {(action: () => Promise<string>) => Promise<void>}
 */
export async function attempt(action) {
  await action().then(
    (message) => announce("fresh", { message }),
    (error) => announce("failed", faultOf(error)),
  );
  dispatchEvent(new Event("refresh"));
}

/** @type {Map<string, any>} */
const answers = new Map();

export const forgetAnswers = () => answers.clear();

/**
 * The answer for a key, so that a refresh doesn't fetch rows that can't have changed.
 * @type {<T>(key: unknown[], fetch: () => Promise<T>) => Promise<T>}
 */
export async function remember(key, fetch) {
  const text = JSON.stringify(key);
  const answer = answers.get(text) ?? (await fetch());
  answers.delete(text);
  answers.set(text, answer);
  if (answers.size > REMEMBERED) answers.delete([...answers.keys()][0]);
  return answer;
}
