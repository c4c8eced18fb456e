// The server's API, and the shapes of its answers.

/** @typedef {{ message: string, hint?: string | null }} Fault */
/**
 * @typedef {{ number: number, id: string, time: string, rows: number, inserted: number,
 *   updated: number, deleted: number, column_changes?: string[] }} Version
 * @typedef {"running" | "paused" | "cancelled" | "failed" | "held_up" | "new" | "behind"
 *   | "overdue" | "fresh" | "orphaned"} State
 * @typedef {{ state: State, by: string | null, why: string | null }} Standing
 * @typedef {{ name: string, kind: string, key: string[], producer: string, version: Version,
 *   refreshed?: string | null, description?: string | null } & Partial<Standing>} Table
 *   Only the graph's have the optional fields.
 * @typedef {{ name: string, type: string, nullable: boolean, key: boolean,
 *   native_type: string | null, description?: string | null }} Column
 * @typedef {"ok" | "failed" | "cancelled" | "timed_out" | "interrupted"} Status
 * @typedef {{ function: string, status: Status, started: string, finished: string,
 *   rows_read: number, rows_written: number, tables: string[], notices: string[],
 *   error: Fault | null,
 *   computed: { table: string, incremental: boolean, why_full: string | null }[] }} Run
 * @typedef {{ started: string, rows: number }} Progress
 * @typedef {{ name: string, declared_as: string, role: string, paused: boolean,
 *   running: Progress | null, schedule: string | null, reads: string[], triggers: string[],
 *   outputs: string[], last_run: Run | null,
 *   log?: { lag_seconds: number, held_bytes: number | null } } & Standing} Fn
 * @typedef {{ functions: Fn[], tables: Table[], project_error: Fault | null }} Graph
 * @typedef {{ functions: string[], cycle: number }} Started
 * @typedef {Record<string, unknown>} Row Its numbers are raw JSON, which keeps every digit.
 * @typedef {{ columns: Column[], rows: Row[], more: boolean, notices?: string[] }} Rows
 * @typedef {{ op: "insert" | "update" | "delete", row: Row, before: Row | null }} Change
 * @typedef {{ from: Version, to: Version, columns: Column[], inserted: number, updated: number,
 *   deleted: number, changes: Change[], column_changes: string[] }} Difference
 * @typedef {Record<string, string | number | null | undefined>} Query
 */

const TOKEN = "tablecast.token";

/** JSON and nested values come as their text, which parsing would reorder or take for NULL. */
const format = "json_text";

export const NO_ANSWER = {
  message: "the server doesn't answer",
  hint: "see that `tablecast serve` is still running",
};

let reads = new AbortController();

/** Fails the reads that are under way, which a stuck server would leave waiting for ever. */
export function abandonReads() {
  reads.abort();
  reads = new AbortController();
}

/** An answer that is an error. With no answer at all, its status is 0. */
export class Refusal extends Error {
  /** @param {number} status @param {Fault} fault */
  constructor(status, { message, hint }) {
    super(message);
    this.status = status;
    this.hint = hint;
  }
}

/** The token, which lasts as long as the tab. */
export const token = {
  get: () => sessionStorage.getItem(TOKEN),
  set: (/** @type {string} */ value) => sessionStorage.setItem(TOKEN, value),
  forget: () => sessionStorage.removeItem(TOKEN),
};

/** @type {(query: Query) => string} */
export function search(query) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  const text = String(new URLSearchParams(given.map(([key, value]) => [key, String(value)])));
  return text && `?${text}`;
}

/** @type {(name: string) => string} */
export const segments = (name) => name.split("/").map(encodeURIComponent).join("/");

/** @type {(path: string, body?: object, signal?: AbortSignal) => Promise<Response>} */
async function send(path, body, signal = body ? undefined : reads.signal) {
  const headers = {
    "content-type": "application/json",
    ...(token.get() && { authorization: `Bearer ${token.get()}` }),
  };
  const request = { method: body ? "POST" : "GET", body: JSON.stringify(body), headers, signal };
  const response = await fetch(`api/v1/${path}`, request).catch(() => {
    throw new Refusal(0, NO_ANSWER);
  });
  if (response.ok) return response;
  const answer = await response.json().catch(() => null);
  throw new Refusal(response.status, answer?.error ?? { message: `status ${response.status}` });
}

/** @type {(path: string, body?: object) => Promise<any>} */
const json = async (path, body) => (await send(path, body)).json();

/**
 * Parses an answer that has rows under `key`, and keeps the numbers in those as they were written.
 * @type {(response: Response, key: string) => Promise<any>}
 */
async function exact(response, key) {
  const text = await response.text();
  const { rawJSON } = /** @type {{ rawJSON?: (source: string) => unknown }} */ (JSON);
  if (!rawJSON) throw new Error("this browser would round large numbers, so it needs an update");
  /** @type {(key: string, value: unknown, context?: { source: string }) => unknown} */
  const keep = (_, value, context) =>
    typeof value === "number" && context ? rawJSON(context.source) : value;
  return { ...JSON.parse(text), [key]: JSON.parse(text, keep)[key] };
}

/** @type {(table: string, part: string, query?: Query) => string} */
const of = (table, part, query = {}) => `tables/${segments(table)}${part}${search(query)}`;

/** @type {() => Promise<{ may: "read" | "write" }>} */
export const me = () => json("me");

/** @type {() => Promise<Graph>} */
export const graph = () => json("graph");

/** @type {(name: string, query?: Query) => Promise<Table>} */
export const table = (name, query) => json(of(name, "", query));

/** @type {(table: string, query: Query) => Promise<Column[]>} */
export const columns = (table, query) => json(of(table, "/columns", query));

/** @type {(table: string, query: Query) => Promise<Version[]>} */
export const versions = (table, query) => json(of(table, "/versions", query));

/** @type {(table: string, query: Query) => Promise<Rows & { version: Version }>} */
export const rows = async (table, query) =>
  exact(await send(of(table, "/rows", { ...query, format })), "rows");

/** @type {(table: string, query: Query) => Promise<Difference>} */
export const diff = async (table, query) =>
  exact(await send(of(table, "/diff", { ...query, format })), "changes");

/** @type {(table: string, to: number) => Promise<Table>} */
export const rollBack = (table, to) => json(of(table, "/rollback"), { to: String(to) });

/** @type {(query: Query) => Promise<Run[]>} */
export const runs = (query) => json(`runs${search(query)}`);

/** @type {(functions: string[]) => Promise<Started>} */
export const run = (functions) => json("runs", { functions });

/** @type {(name: string) => Promise<{ was_running: boolean }>} */
export const cancel = (name) => json(`functions/${segments(name)}/cancel`, {});

/** @type {(name: string) => Promise<{ paused: boolean }>} */
export const pause = (name) => json(`functions/${segments(name)}/pause`, {});

/** @type {(name: string) => Promise<{ paused: boolean }>} */
export const resume = (name) => json(`functions/${segments(name)}/resume`, {});

/** @type {(query: string, limit: number, signal: AbortSignal) => Promise<Rows>} */
export const sql = async (query, limit, signal) =>
  exact(await send("sql", { query, limit, format }, signal), "rows");

/** @type {(query: string, format: string) => Promise<Blob>} */
export const download = async (query, format) => (await send("sql", { query, format })).blob();

/** @type {(signal: AbortSignal) => Promise<Response>} */
export const events = (signal) => send("events", undefined, signal);
