// Running, cancelling, pausing and resuming.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ENDLESS, LOAD, USERS } from "./projects.js";
import { open } from "./site.js";
import { card, click, line, runAll, sees } from "./user.js";

/** The paths that the page posts to from now on. */
function posts(page) {
  const paths = [];
  page.on("request", (it) => it.method() === "POST" && paths.push(it.url().split("/v1/")[1]));
  return paths;
}

const inState = (page, name, state) =>
  line(page, name).locator(".badge", { hasText: state }).waitFor();

async function startEndless(t) {
  const site = await open(t, ENDLESS);
  await site.visit("runs");
  await click(site.page, "button", "Run all");
  await inState(site.page, "slow", "running");
  return site;
}

test("a cancelled function stays stopped until Run is pressed", async (t) => {
  const { page, api, write } = await startEndless(t);
  await click(line(page, "slow"), "button", "Cancel");
  await sees(page, ".alert.cancelled", "main/slow");

  // Another function's run shows that the scheduler has had its turn.
  await write(
    "tablecast.toml",
    `${ENDLESS["tablecast.toml"]}\n[generator.one]\nsql = "select 1 n"`,
  );
  await inState(page, "one", "fresh");
  await inState(page, "slow", "cancelled");
  const runs = await api("runs?function=main/slow");
  assert.deepEqual(
    runs.map((run) => run.status),
    ["cancelled"],
  );

  await click(line(page, "slow"), "button", "Run");
  await inState(page, "slow", "running");
  await click(page, "link", "main/slow");
  await sees(page, ".listing .badge", "cancelled");
});

test("a run shows its own time and rows, and outlasts a save of the project", async (t) => {
  const { page, write } = await startEndless(t);
  const rows = line(page, "slow").getByText(/^[1-9][\d,]* rows? so far$/);
  const first = await rows.textContent();
  await rows.filter({ hasNotText: first }).waitFor();
  assert.match(await line(page, "slow").textContent(), /now\d+ s/);

  await write(
    "tablecast.toml",
    `${ENDLESS["tablecast.toml"]}\n[generator.one]\nsql = "select 1 n"`,
  );
  await line(page, "one").waitFor();
  await click(line(page, "slow"), "button", "Cancel");
  await inState(page, "slow", "cancelled");
});

test("more presses of Run all start nothing, and leave the page alive", async (t) => {
  const { page } = await startEndless(t);
  const sent = posts(page);
  const button = page.getByRole("button", { name: "Run all" });
  for (let press = 0; press < 7; press++) await button.click({ force: true });
  await click(line(page, "slow"), "button", "Cancel");
  await inState(page, "slow", "cancelled");
  assert.deepEqual(sent, ["functions/main/slow/cancel"]);
  await button.click({ trial: true });
});

test("a double click on Run doesn't cancel", async (t) => {
  const { page, visit } = await startEndless(t);
  await visit("functions/main/slow");
  await click(page.locator(".heading"), "button", "Cancel");
  await click(page.locator(".heading"), "button", "Run");
  await page.getByRole("button", { name: "Cancel" }).hover();
  const sent = posts(page);
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await click(page, "button", "Pause");
  await sees(page, "h1", /running.*paused/);
  assert.deepEqual(sent, ["functions/main/slow/pause"]);
});

test("the toast counts what a press ran, and nothing else", async (t) => {
  const chain = Array.from(
    { length: 11 },
    (_, at) => `[transformer.t${at}]\nsql.t${at} = "select id from ${at ? `t${at - 1}` : "users"}"`,
  );
  const toml = [...chain, LOAD].join("\n");
  const { page, write } = await open(t, { ...USERS, "tablecast.toml": toml });
  await click(page, "button", "Run all");
  await sees(page, ".toast", "Ran 12 functions");

  await write("tablecast.toml", `${toml}\n[generator.ticks]\ntime = "50ms"`);
  await page.keyboard.press("r");
  await line(page, "ticks").waitFor();
  await click(line(page, "t10"), "button", "Run");
  await sees(page, ".toast", /^Ran 1 function$/);
});

test("a paused function takes nothing until it is resumed", async (t) => {
  const { page, write, run, visit } = await open(t, USERS);
  await runAll(page);
  await visit("functions/main/sum");
  await click(page, "button", "Pause");
  await sees(page, "h1 .badge", "paused");
  assert.ok(await page.getByRole("button", { name: "Run", exact: true }).isDisabled());

  await write("users.csv", "id,name,score\n1,Ana,7\n");
  await run();
  await visit("tables/main/total");
  await sees(page, "h1 .badge", "paused");
  await sees(page, ".grid td", /^60$/);

  await visit("runs");
  await click(page.locator(".alert.paused"), "button", "Resume");
  await visit("tables/main/total");
  await sees(page, ".grid td", /^7$/);
});

test("a pause from elsewhere shows, though it sends no event", async (t) => {
  const { page, api } = await open(t, USERS);
  await card(page, "load", "not run").waitFor();
  await api("functions/main/load/pause", {});
  await card(page, "load", "paused").waitFor();
});
