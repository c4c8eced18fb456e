// One table: its heading and tabs, its rows and its columns.

import * as api from "../api.js";
import { h } from "../dom.js";
import { count, moment, plural, quoted, reference } from "../format.js";
import { grid } from "../grid.js";
import { icon } from "../icons.js";
import { PAGE_ROWS, pageOf, pager } from "../pager.js";
import { empty, faultBox, fullName, functionLink, heading, listing, when } from "../parts.js";
import { here, link } from "../route.js";
import { faultOf, remember, session } from "../session.js";
import { badges, reason } from "../states.js";
import { compareTab } from "./compare.js";
import { versionsTab } from "./versions.js";

/** @typedef {import("../dom.js").Child} Child */
/** @typedef {import("../route.js").Route["query"]} Query */
/**
 * A tab gets the table at its newest version, and the version that the address names, if it does.
 * @typedef {(table: api.Table, query: Query, past?: api.Version) => Promise<() => Child>} Tab
 */

/** @type {Map<string, Tab>} */
const TABS = new Map([
  ["rows", rowsTab],
  ["columns", columnsTab],
  ["versions", versionsTab],
  ["compare", compareTab],
]);

/** @type {import("../session.js").View} */
export async function tableView({ name, query }) {
  const table = session.graph.tables.find((it) => it.name === name) ?? (await api.table(name));
  const active = query.tab && TABS.has(query.tab) ? query.tab : "rows";
  /** @type {api.Table | undefined} */
  let past;
  const load = async () => {
    const at = query.at && reference(query.at);
    if (at) past = await remember(["table", table.version.id, at], () => api.table(name, { at }));
    return (TABS.get(active) ?? rowsTab)(table, query, past?.version);
  };
  const content = await load().catch(
    (error) => () => empty("warning", "This can't be shown", faultBox(faultOf(error))),
  );
  const tab = (/** @type {string} */ tab) => {
    const to = (past ?? table).version.number;
    const ends = tab === "compare" && to > 1 && { from: to - 1, to };
    const href = link("tables", name, { tab: tab === "rows" ? null : tab, at: query.at, ...ends });
    return h("a", { href, "aria-current": tab === active && "page" }, tab);
  };
  return () => [
    title(table, past),
    table.description && h("p.description", {}, table.description),
    reason(table),
    h("nav.tabs", { "aria-label": "Table" }, [...TABS.keys()].map(tab)),
    content(),
  ];
}

/** @type {(table: api.Table, past: api.Table | undefined) => Child} */
function title(table, past) {
  const { name, refreshed } = table;
  const { kind, key, producer, version } = past ?? table;
  const { functions, tables } = session.graph;
  const quarantine = tables.find((it) => it.name === `${name}_quarantine` && it.version.rows);
  const facts = [
    kind,
    plural(version.rows, "row"),
    key.length > 0 && `key ${key.join(", ")}`,
    [`version ${version.number}${past ? ` of ${table.version.number}` : ""}, `, when(version.time)],
    !past && refreshed && ["refreshed ", when(refreshed)],
    ["by ", functions.some((fn) => fn.name === producer) ? functionLink(producer) : producer],
    quarantine &&
      h(
        "a.warn",
        { href: link("tables", quarantine.name) },
        `${count(quarantine.version.rows)} in quarantine`,
      ),
  ];
  const q = `select * from ${quoted(past ? `${name}@${version.number}` : name)}`;
  return heading(
    [fullName(name), badges(table)],
    facts,
    h("a.button", { href: link("", "", { q: name }) }, icon("graph"), "Trace"),
    h("a.button", { href: link("sql", "", { q }) }, icon("sql"), "Query"),
  );
}

/** @type {Tab} */
async function rowsTab({ name, kind, key, producer, version: head }, { order, page: asked }, past) {
  const role = session.graph.functions.find((fn) => fn.name === producer)?.role;
  const ticks = kind === "ring" || (kind === "append" && role === "generator");
  const isReversed = order ? order === "newest" : ticks;
  const { id, rows: total } = past ?? head;
  const page = pageOf(asked, total);
  const skipped = (page - 1) * PAGE_ROWS;
  const offset = isReversed ? Math.max(0, total - skipped - PAGE_ROWS) : skipped;
  const limit = isReversed && page > 1 ? total - skipped - offset : PAGE_ROWS;
  const { columns, rows, version } = await remember(["rows", id, past?.number, offset, limit], () =>
    api.rows(name, { at: past?.number, offset, limit }),
  );
  const firstNew = ticks && version.number > 1 ? version.rows - version.inserted : version.rows;
  const lines = rows.map((row, index) => ({
    row,
    label: count(offset + index + 1),
    look: offset + index >= firstNew && "arrived",
  }));
  const toggle = (/** @type {string} */ to, /** @type {boolean} */ isOn) =>
    h(
      "a.chip",
      { href: here({ order: to, page: null }), "aria-current": isOn && "true" },
      `${to} first`,
    );
  return () => [
    h(
      "div.toolbar",
      { hidden: !past && key.length > 0 && version.rows <= PAGE_ROWS },
      h(
        "div.chips",
        {},
        key.length === 0 && [toggle("oldest", !isReversed), toggle("newest", isReversed)],
        past && pinned(past),
      ),
      pager(page, version.rows),
    ),
    rows.length
      ? grid(location.hash, columns, isReversed ? lines.toReversed() : lines)
      : empty(
          "table",
          "No rows",
          `Version ${version.number} has ${plural(columns.length, "column")} and no rows.`,
        ),
  ];
}

/** @type {(version: api.Version) => Child} */
const pinned = ({ number, time }) =>
  h(
    "p.pinned",
    {},
    `As of version ${number}, ${moment(time)}. `,
    h("a", { href: here({ at: null, page: null }) }, "Show the newest"),
  );

/** @type {Tab} */
async function columnsTab({ name }, _, past) {
  const columns = await api.columns(name, { at: past?.number });
  const isDescribed = columns.some((column) => column.description);
  const line = (/** @type {api.Column} */ column) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, column.name),
      h("td", {}, h("code", {}, column.type)),
      h("td.muted", {}, column.key ? [icon("key"), " key"] : !column.nullable && "not null"),
      h("td.muted", {}, column.native_type),
      isDescribed && h("td.description", {}, column.description),
    );
  const titles = ["Column", "Type", "Constraint", "Type at its source"];
  return () => [
    past && h("div.toolbar", {}, pinned(past)),
    h(
      "div.sheet",
      {},
      listing(isDescribed ? [...titles, "Description"] : titles, columns.map(line)),
    ),
  ];
}
