// A box for SQL, its result, and that as a file.

import * as api from "../api.js";
import { h } from "../dom.js";
import { count, duration, plural, quoted } from "../format.js";
import { grid } from "../grid.js";
import { icon } from "../icons.js";
import { empty, faultBox, heading, notice, prose, when } from "../parts.js";
import { link } from "../route.js";
import { attempt, faultOf, redraw, session } from "../session.js";

/** @typedef {import("../dom.js").Child} Child */
/** @typedef {{ query: string, stop: AbortController, result?: api.Rows, ms?: number, time: string, fault?: api.Fault }} Asked */

const SHOWN_ROWS = 500;

/** Each button's label, and the format and the file that it asks for. */
const DOWNLOADS = [
  ["CSV", "csv", "result.csv"],
  ["CSV for spreadsheets", "spreadsheet", "result.csv"],
  ["JSON", "json", "result.json"],
  ["Arrow", "arrow", "result.arrows"],
];

let draft = "";

/** @type {Asked | null} */
let asked = null;

/** @type {import("../session.js").View} */
export async function sqlView({ query: { q } }, cause) {
  if (q && (cause === "arrival" || q !== asked?.query)) {
    draft = q;
    ask();
  }
  return () => {
    const isWaiting = asked && !asked.result && !asked.fault;
    const onkeydown = (/** @type {KeyboardEvent} */ event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submit();
    };
    const oninput = (/** @type {{ target: HTMLTextAreaElement }} */ { target }) => {
      draft = target.value;
    };
    const placeholder = `select * from ${quoted(session.graph.tables[0]?.name ?? "orders")} limit 10`;
    const props = { "aria-label": "Query", spellcheck: "false", value: draft, placeholder };
    return [
      heading("SQL", ["Reads the store's tables, and changes nothing"]),
      h(
        "div.panel.editor",
        {},
        h("textarea", { ...props, oninput, onkeydown }),
        h(
          "footer",
          {},
          h(
            "span.muted",
            {},
            prose('Name a table as `shop.orders`, or a version as `"shop/orders@HEAD~1"`'),
          ),
          isWaiting
            ? h("button", { onclick: () => asked?.stop.abort() }, icon("stop"), "Stop")
            : h("button.primary", { onclick: submit }, icon("play"), "Run", h("kbd", {}, "Ctrl ↵")),
        ),
      ),
      outcome(),
    ];
  };
}

function submit() {
  if (!draft.trim()) return;
  history.pushState(null, "", link("sql", "", { q: draft }));
  ask();
  redraw();
}

async function ask() {
  asked?.stop.abort();
  /** @type {Asked} */
  const own = { query: draft, stop: new AbortController(), time: new Date().toISOString() };
  asked = own;
  const started = performance.now();
  try {
    own.result = await api.sql(own.query, SHOWN_ROWS, own.stop.signal);
    own.ms = performance.now() - started;
  } catch (error) {
    own.fault = own.stop.signal.aborted ? { message: "you stopped it" } : faultOf(error);
  }
  redraw();
}

/** @returns {Child} */
function outcome() {
  if (!asked) return empty("sql", "Write a query", "Its address can be shared once it has run.");
  const { query, result, fault, time, ms = 0 } = asked;
  if (fault) return h("div", { role: "alert" }, faultBox(fault));
  if (!result) return empty("running", "Running");
  const { columns, rows, more, notices = [] } = result;
  const size = more ? `The first ${count(rows.length)} rows` : plural(rows.length, "row");
  const button = (/** @type {string[]} */ [label, format, file]) =>
    h(
      "button",
      { onclick: () => attempt(() => save(query, format, file)) },
      icon("download"),
      label,
    );
  const lines = rows.map((row, index) => ({ row, label: count(index + 1) }));
  return [
    h(
      "div.toolbar",
      {},
      h(
        "p",
        { role: "status" },
        h("b", {}, size),
        h("span.muted", {}, ` in ${duration(ms)}, `, when(time)),
      ),
      h("div.actions", {}, DOWNLOADS.map(button)),
    ),
    notices.map(notice),
    grid(query, columns, lines),
  ];
}

/** @type {(query: string, format: string, file: string) => Promise<string>} */
async function save(query, format, file) {
  const href = URL.createObjectURL(await api.download(query, format));
  Object.assign(document.createElement("a"), { href, download: file }).click();
  URL.revokeObjectURL(href);
  return `The whole result is in \`${file}\``;
}
