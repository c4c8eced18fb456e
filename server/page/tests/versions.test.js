// A table's past: its versions, their differences, and its pages.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { LOAD, USERS } from "./projects.js";
import { open } from "./site.js";
import { click, sees, texts } from "./user.js";

/** Serves a table that has had each of these texts, each in a second of its own. */
async function withVersions(t, ...versions) {
  const site = await open(t, { "tablecast.toml": LOAD, "users.csv": "id\n" });
  const load = async (csv) => {
    await site.write("users.csv", csv);
    await site.run();
  };
  for (const [index, csv] of versions.entries()) {
    if (index) await setTimeout(1001 - (Date.now() % 1000));
    await load(csv);
  }
  return { ...site, load };
}

const ids = (count) => `id\n${Array.from({ length: count }, (_, at) => at + 1).join("\n")}\n`;

test("Query asks again after a run and after a rollback", async (t) => {
  const { page, api, load, visit } = await withVersions(t, ids(1));
  const query = async (size) => {
    await visit("tables/main/users");
    await click(page, "link", "Query");
    await sees(page, ".toolbar b", size);
  };
  await query("1 row");
  await load(ids(2));
  await query("2 rows");
  await api("tables/main/users/rollback", { to: "1" });
  await query("1 row");
});

test("a dropped column is a change", async (t) => {
  const without = "id,name\n1,Ana\n2,Bo\n3,Cy\n";
  const { page, visit } = await withVersions(t, USERS["users.csv"], without);
  for (const tab of ["versions", "compare"]) {
    await visit(`tables/main/users?tab=${tab}`);
    await sees(page, ".tabs [aria-current]", tab);
    await sees(page, ".notice", "dropped score");
    assert.equal(await page.getByText(/no change|No differences/).count(), 0);
  }
});

test("Compare's address pins its versions, and its boxes take a printed time", async (t) => {
  const { page, load, visit } = await withVersions(t, ids(1), ids(2), ids(3));
  await visit("tables/main/users?tab=versions");
  const first = (await texts(page, ".listing td.muted")).at(-1);
  await visit("tables/main/users?tab=compare");
  await page.waitForURL(/from=2&to=3/);
  await load(ids(4));
  await sees(page, ".facts", "version 4");
  await sees(page, ".summary", "Version 2 → 3");

  await page.getByLabel("From").fill(first);
  await page.keyboard.press("Enter");
  await sees(page, ".summary", "Version 1 → 3");
  await page.waitForURL(/from=1&to=3/);
});

test("the heading is that of the version that shows", async (t) => {
  const { page, visit } = await withVersions(t, ids(2), ids(5));
  await visit("tables/main/users?at=1");
  await sees(page, ".facts", /2 rows.*version 1 of 2/);
});

test("rows have a last page and a first", async (t) => {
  const { page, visit } = await withVersions(t, ids(1234));
  await visit("tables/main/users");
  await click(page, "link", "Last page");
  await sees(page, ".pager", "1,201–1,234 of 1,234");
  await click(page, "link", "First page");
  await sees(page, ".pager", "1–100 of 1,234");
});

test("a ticking table's versions hold still under the pointer, and have a last page", async (t) => {
  const toml = '[generator.ticks]\ntime = "20ms"';
  const { page, visit } = await open(t, { "tablecast.toml": toml });
  await visit("tables/main/ticks?tab=versions");
  const newest = page.locator(".listing tbody th").first();
  await newest.hover();
  const held = await newest.textContent();
  await sees(page, "figcaption", /Held still.* \d\d+ newer versions/);
  assert.equal(await newest.textContent(), held);

  await page.locator("h1").hover();
  await page.getByRole("link", { name: "Last page" }).waitFor();
  await click(page, "link", "Last page");
  await sees(page, ".pager", "Versions 100 to 1");
});
