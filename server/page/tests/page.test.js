// What a user does with the page.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { USERS } from "./projects.js";
import { open } from "./site.js";
import { card, click, runAll, texts } from "./user.js";

const PROJECT = {
  ...USERS,
  "tablecast.toml": `${USERS["tablecast.toml"]}
    [[table.users.check]]
    condition = "score >= 0"
    on_failure = "quarantine"`,
};

test("a run changes the graph, and its difference and rollback show", async (t) => {
  const { page, write } = await open(t, PROJECT);
  await card(page, "sum", "not run").waitFor();
  await runAll(page);

  await write("users.csv", "id,name,score\n1,Ana,10\n2,Bo,21\n4,Di,40\n5,Ed,50\n");
  await click(page, "button", "Run all");
  await page.locator(".card").getByRole("link", { name: "users 4" }).click();
  await click(page, "link", "versions");
  await page.locator(".listing").getByRole("link", { name: "Compare" }).click();
  assert.deepEqual(await texts(page, ".changed > *"), ["20", "21"]);
  assert.deepEqual(await texts(page, "tr.delete td"), ["3", "30", "Cy", ""]);

  await page.reload();
  assert.deepEqual(await texts(page, ".changed > *"), ["20", "21"], "the link is enough");

  page.on("dialog", (dialog) => dialog.accept());
  await click(page, "link", "versions");
  await click(page, "button", "Roll back");
  await page.getByRole("link", { name: "Version 3" }).waitFor();
});

test("a failure shows with its hint, and a retry shows the quarantined row", async (t) => {
  const { page, write } = await open(t, {
    ...PROJECT,
    "users.csv": "name,score\nAna,1\n",
  });
  await click(page, "button", "Run all");
  await card(page, "load", "failed").waitFor();
  await page.keyboard.press("r");
  assert.match((await texts(page, ".alert .fault"))[0], /column.*id.*Hint/s);

  await write("users.csv", "id,name,score\n1,Ana,10\n2,Bo,-1\n");
  await click(page, "button", "Retry");
  await page.getByText("Nothing has failed").waitFor();
  await click(page, "link", "See why");
  assert.match((await texts(page, ".grid tbody tr"))[0], /Bo.*score >= 0/);
});

test("a ring ticks in place", async (t) => {
  const project = `
    [generator.ticks]
    time = "200ms"
    [ring.latest]
    of = "ticks"
    capacity = 3`;
  const { page } = await open(t, { "tablecast.toml": project });
  await page.locator(".card").getByRole("link", { name: "latest 3" }).click();
  const grid = page.getByRole("region", { name: "Rows" });
  await grid.focus();
  const newest = await grid.locator("tbody td").first().textContent();
  await grid.getByText(newest, { exact: true }).waitFor({ state: "detached" });
  assert.equal(await grid.locator("tbody tr").count(), 3);
  assert.ok(await grid.evaluate((node) => node === document.activeElement), "it keeps the focus");
});

test("markup in a name, a cell or an error shows as text", async (t) => {
  const markup = "<img class=planted src=x onerror=alert(1)> #?%";
  const { page } = await open(t, {
    "tablecast.toml": `
      [publisher."${markup}"]
      source = "odd.csv"
      tables = ["${markup}"]`,
    "odd.csv": `id,${markup}\n1,${markup}\n`,
  });
  const shows = async (selector) => {
    await page.locator(selector).getByText(markup).first().waitFor();
    assert.equal(await page.locator(".planted").count(), 0);
  };
  await runAll(page, markup);
  await shows(".card .head");
  await page.locator("a.output[href]").click();
  for (const place of ["h1", ".grid thead", ".grid tbody", ".sidebar"]) await shows(place);
  await click(page, "link", "Query");
  await page.getByText("1 row", { exact: true }).waitFor();
  await page.getByLabel("Query").fill(`select "${markup}"`);
  await page.keyboard.press("Control+Enter");
  await shows(".fault");
});

test("SQL shows every digit, and downloads more rows than it shows", async (t) => {
  const { page } = await open(t, PROJECT);
  await card(page, "sum", "not run").waitFor();
  await page.keyboard.press("s");
  await page.getByLabel("Query").fill("select 9007199254740993 + value n, 1.10 d from range(600)");
  await page.keyboard.press("Control+Enter");
  assert.deepEqual(await texts(page, ".grid tbody tr:first-child td"), [
    "9007199254740993",
    "1.10",
    "",
  ]);
  await page.getByText("The first 500 rows").waitFor();

  const [download] = await Promise.all([
    page.waitForEvent("download"),
    click(page, "button", "CSV"),
  ]);
  const lines = (await readFile(await download.path(), "utf8")).trim().split("\n");
  assert.deepEqual([lines.length, lines.at(-1)], [601, "9007199254741592,1.10"]);
});

test("the keyboard finds a table and switches the theme", async (t) => {
  const { page } = await open(t, PROJECT);
  await runAll(page);
  await page.locator(".sidebar").getByRole("link", { name: "total" }).waitFor();
  await page.keyboard.type("/tot\n");
  assert.deepEqual(await texts(page, ".grid tbody td"), ["60", ""]);
  const colour = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await colour();
  await page.keyboard.press("t");
  assert.notEqual(await colour(), light);
});

test("a token is asked for, and one that only reads can't run", async (t) => {
  const env = { TABLECAST_TOKEN: "writer", TABLECAST_READ_TOKEN: "reader" };
  const { page } = await open(t, PROJECT, env);
  const signIn = async (token) => {
    await page.getByLabel("Token").fill(token);
    await click(page, "button", "Sign in");
  };
  await signIn("guess");
  await page.getByText("That token was refused").waitFor();
  await signIn("reader");
  assert.ok(await page.getByRole("button", { name: "Run all" }).isDisabled());
  await click(page, "button", "Sign out");
  await signIn("writer");
  await runAll(page);
});

test("an edit of the project shows, and so does the server's end", async (t) => {
  const { page, write, stop } = await open(t, { "tablecast.toml": "" });
  await page.getByText("No functions yet").waitFor();
  await write("tablecast.toml", '[generator.one]\nsql = "select 1 n"');
  await card(page, "one", "fresh").waitFor();
  await stop();
  await page.getByText("Reconnecting").waitFor();
});
