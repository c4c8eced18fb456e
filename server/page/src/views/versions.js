// A table's versions, as a plot and a list.

import * as api from "../api.js";
import { writeButton } from "../controls.js";
import { h } from "../dom.js";
import { count, moment, plural } from "../format.js";
import { PAGE_ROWS, steps } from "../pager.js";
import { empty, listing, notice, remarks, tally } from "../parts.js";
import { here, link } from "../route.js";
import { attempt, redraw, remember } from "../session.js";
import { plot } from "./plot.js";

/** @typedef {import("../dom.js").Child} Child */

/**
 * The versions that were last drawn, and the number of one that the user is waiting to see.
 * @type {{ address: string, versions: api.Version[], awaited: number } | null}
 */
let drawn = null;

/**
 * The list holds still under the pointer or the focus, so that a press meets the version that it was
 * aimed at.
 * @type {(address: string, latest: api.Version[]) => api.Version[]}
 */
function steady(address, latest) {
  if (drawn?.address !== address) drawn = { address, versions: latest, awaited: 0 };
  const isAimedAt = document.querySelector(".versions:hover, .versions :focus-visible");
  if (!isAimedAt || drawn.versions[0].number < drawn.awaited) drawn.versions = latest;
  return drawn.versions;
}

/** @type {import("./table.js").Tab} */
export async function versionsTab({ name, version: head }, { before }) {
  const address = location.hash;
  const [latest, initial] = await remember(["versions", head.id, before], () =>
    Promise.all([
      api.versions(name, { before, limit: PAGE_ROWS + 1 }),
      api.table(name, { at: "INITIAL" }),
    ]),
  );
  if (!latest.length) return () => empty("table", "No older version is kept");
  return () => {
    const found = steady(address, latest);
    const versions = found.slice(0, PAGE_ROWS);
    const [newest, oldest] = [versions[0].number, versions[versions.length - 1].number];
    const changes = (/** @type {api.Version} */ { number }) =>
      found.some((it) => it.number === number - 1) &&
      link("tables", name, { tab: "compare", from: number - 1, to: number });
    const [hasNewer, hasOlder] = [!!before && newest < head.number, found.length > PAGE_ROWS];
    const newer = newest + PAGE_ROWS < head.number ? newest + PAGE_ROWS + 1 : null;
    const waiting = latest[0].number - newest;
    const note =
      waiting > 0 && `Held still under the pointer, with ${plural(waiting, "newer version")}`;
    return h(
      "div.sheet.versions",
      { onpointerleave: redraw },
      plot(versions.toReversed(), changes, note),
      (hasNewer || hasOlder) &&
        steps(`Versions ${count(newest)} to ${count(oldest)}`, {
          first: hasNewer && here({ before: null }),
          prev: hasNewer && here({ before: newer }),
          next: hasOlder && here({ before: oldest }),
          last: hasOlder && here({ before: initial.version.number + PAGE_ROWS }),
        }),
      listing(
        ["Version", "Time", "#Rows", "Changes", ""],
        versions.map((it) => line(name, it, hasNewer || it !== found[0], changes(it))),
      ),
    );
  };
}

/** @type {(table: string, version: api.Version, isOld: boolean, changes: string | false) => Child} */
const line = (table, version, isOld, changes) => [
  h(
    "tr",
    {},
    h(
      "th",
      { scope: "row" },
      h("a", { href: link("tables", table, { at: version.number }) }, `Version ${version.number}`),
    ),
    h("td.muted", {}, moment(version.time)),
    h("td.number", {}, count(version.rows)),
    h("td", {}, tally(version)),
    h(
      "td.act",
      {},
      isOld && writeButton("Roll back", () => rollBack(table, version.number)),
      changes && h("a.button", { href: changes }, "Compare"),
    ),
  ),
  remarks(...(version.column_changes ?? []).map(notice)),
];

/** @type {(table: string, to: number) => void} */
function rollBack(table, to) {
  if (!confirm(`Make version ${to} of ${table} the newest? All that is downstream follows it.`))
    return;
  attempt(async () => {
    const { version } = await api.rollBack(table, to);
    if (drawn) drawn.awaited = version.number;
    return `Version ${version.number} has the rows of version ${to}`;
  });
}
