// What the page says of the project, its functions and tables, and the server itself.

import assert from "node:assert/strict";
import { test } from "node:test";
import { LOAD, SUM, USERS } from "./projects.js";
import { open } from "./site.js";
import { card, click, isInside, line, runAll, sees, texts } from "./user.js";

test("a mistake in the project file shows until it is mended", async (t) => {
  const { page, write } = await open(t, USERS);
  await runAll(page);
  await page.keyboard.press("r");
  await write("tablecast.toml", `${USERS["tablecast.toml"]}\nkee = 1`);
  await sees(page, ".banner", /can't be loaded.*kee/s);
  await page.reload();
  await sees(page, ".banner", "kee");
  assert.deepEqual(await texts(page, ".live"), ["Old project"]);
  assert.deepEqual(await texts(page, ".facts li"), ["The project failed to load"]);

  await write("tablecast.toml", USERS["tablecast.toml"]);
  await page.getByText("Nothing has failed").waitFor();
  assert.equal(await page.locator(".banner").count(), 0);
});

test("a function is fresh again once the edit that failed it is undone", async (t) => {
  const { page, write } = await open(t, USERS);
  await runAll(page);
  await page.keyboard.press("r");
  await write("tablecast.toml", SUM.replace("score", "cast(name as int)") + LOAD);
  await sees(page, ".alert.failed", "main/sum");
  await write("tablecast.toml", SUM + LOAD);
  await page.getByText("Nothing has failed").waitFor();
  await line(page, "sum").getByText("fresh").waitFor();
  assert.equal(await page.locator(".alert, .sidebar .failed").count(), 0);
});

test("what is below a failure is held up, and says by what", async (t) => {
  const { page, write, visit } = await open(t, USERS);
  await runAll(page);
  await write("users.csv", "name\nAna\n");
  await click(page, "button", "Run all");
  await card(page, "sum", "held up").waitFor();
  await click(page, "link", "1 held up");
  await card(page, "load", "failed").and(page.locator(".aside")).waitFor();
  for (const view of ["runs", "functions/main/sum", "tables/main/total"]) {
    await visit(view);
    await page.reload();
    await sees(page, ".badge", "held up");
    await sees(page, ".why.held_up a", "main/load");
  }
});

test("an edited publisher is behind, and says why", async (t) => {
  const { page, write } = await open(t, { ...USERS, "others.csv": USERS["users.csv"] });
  await runAll(page);
  await write("tablecast.toml", SUM + LOAD.replace("users.csv", "others.csv"));
  await card(page, "load", "behind").waitFor();
  await page.keyboard.press("r");
  await line(page, "load").locator(".why").waitFor();
});

test("a table is overdue by its age, and orphaned without its function", async (t) => {
  const { page, write, visit } = await open(t, USERS);
  await runAll(page);
  await write("tablecast.toml", `${LOAD}\nmax_age = "1s"`);
  await card(page, "load", "overdue").waitFor();
  await visit("tables/main/users");
  await sees(page, ".why.overdue", /./);
  await visit("tables/main/total");
  await sees(page, "h1 .badge", "orphaned");
});

test("descriptions show as text, and follow an edit", async (t) => {
  const described = (text) => `${LOAD}
    description = "<b>${text}</b> who signed up"
    column.score.description = "<i>${text}</i> points"`;
  const { page, write, run, visit } = await open(t, {
    ...USERS,
    "tablecast.toml": described("All"),
  });
  await run();
  await visit("tables/main/users?tab=columns");
  await sees(page, "p.description", "<b>All</b> who signed up");
  await sees(page, "td.description", "<i>All</i> points");
  await write("tablecast.toml", described("Some"));
  await sees(page, "td.description", "<i>Some</i> points");
});

test("a server that is stuck or gone doesn't pass for healthy", async (t) => {
  const { page, server, stop, visit } = await open(t, USERS);
  await visit("runs");
  const healthy = page.getByText("Nothing has failed");
  for (const end of [() => server.kill("SIGSTOP"), stop]) {
    await healthy.waitFor();
    assert.deepEqual(await texts(page, ".live"), ["Live"]);
    await end();
    await sees(page, ".banner", "the server doesn't answer");
    assert.deepEqual(await texts(page, ".live"), ["Reconnecting"]);
    assert.equal(await healthy.count(), 0);
    assert.ok(await page.getByRole("button", { name: "Run all" }).isDisabled());
    server.kill("SIGCONT");
  }
});

test("a long name leaves the buttons of Runs in sight", async (t) => {
  const name = "n".repeat(70);
  const toml = USERS["tablecast.toml"].replace("publisher.load", `publisher.${name}`);
  const { page, visit } = await open(t, { "tablecast.toml": toml, "users.csv": "name\nAna\n" });
  await page.setViewportSize({ width: 1024, height: 900 });
  await visit("runs");
  await click(page, "button", "Run all");
  await sees(page, ".alert.failed", name);
  for (const button of await page.locator("main button").all()) {
    assert.ok(await isInside(button, page.locator("main")));
  }
});
