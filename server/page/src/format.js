// Numbers, times and names, as people read them.

const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact" });

/** @type {(number: number) => string} */
export const count = (number) => whole.format(number);

/** @type {(number: number) => string} */
export const brief = (number) => (number < 10_000 ? count(number) : compact.format(number));

/** @type {(number: number, noun: string) => string} */
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @type {(name: string) => string} */
export const bare = (name) => name.slice(name.indexOf("/") + 1);

/** @type {(name: string) => string} */
export const collection = (name) => name.slice(0, name.indexOf("/"));

/** @type {(ms: number) => string} */
export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  return `${Math.floor(ms / 60_000)} min ${Math.floor(ms / 1000) % 60} s`;
}

/**
 * The whole seconds since a time, which by the server's clock may be ahead of this one.
 * @type {(time: string) => string}
 */
export function elapsed(time) {
  const ms = Math.max(0, Date.now() - Date.parse(time));
  return ms < 60_000 ? `${Math.floor(ms / 1000)} s` : duration(ms);
}

/** @type {(bytes: number) => string} */
export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 3);
  return `${count(Math.round(bytes / 1024 ** power))} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/** @type {[unit: string, seconds: number][]} */
const UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["min", 60],
];

/** @type {(time: string) => string} */
export function ago(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  const unit = UNITS.find(([, length]) => seconds >= length);
  return unit ? `${Math.floor(seconds / unit[1])} ${unit[0]} ago` : "just now";
}

/**
 * In the reader's zone, as `2026-03-01 12:00:00`.
 * @type {(time: string) => string}
 */
export const moment = (time) => new Date(time).toLocaleString("sv");

/**
 * A version reference for the server. A time as `moment` prints it stands for the end of its second,
 * so that it names the version that it was printed for.
 * @type {(text: string) => string}
 */
export function reference(text) {
  const [, day, time] = /^(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)$/.exec(text) ?? [];
  const date = new Date(`${day}T${time}`);
  const isTime = day && moment(String(date)).startsWith(day);
  return isTime ? date.toISOString().replace(".000Z", ".999999Z") : text;
}

/** @type {(table: string) => string} */
export const quoted = (table) => `"${table.replaceAll('"', '""')}"`;
