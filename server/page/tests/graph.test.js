// Finding one's way in a graph of 61 functions.

import assert from "node:assert/strict";
import { test } from "node:test";
import { open } from "./site.js";
import { card, click, isInside, sees, texts } from "./user.js";

const transformer = (name, input) =>
  `[transformer.${name}]\nsql.${name} = "select id from ${input}"`;

/** One publisher, and 20 chains that each start at a table of its own. */
const numbers = Array.from({ length: 20 }, (_, index) => index + 1);
const PROJECT = {
  "tablecast.toml": [
    `[publisher.load]\nsource = "."\ntables = ${JSON.stringify(numbers.map((n) => `raw_${n}`))}`,
    ...numbers.flatMap((n) => [
      transformer(`stage_${n}`, `raw_${n}`),
      transformer(`join_${n}`, `stage_${n}`),
      transformer(`mart_${n}`, `join_${n}`),
    ]),
  ].join("\n"),
};

test("a whole name traces only itself, and a match comes into sight", async (t) => {
  const { page } = await open(t, PROJECT);
  await page.setViewportSize({ width: 900, height: 600 });
  const trace = page.getByLabel("Trace a table or function");
  for (const name of ["main/mart_1", "raw_1"]) {
    await trace.fill(name);
    assert.deepEqual(await texts(page, ".card b"), ["load", "stage_1", "join_1", "mart_1"]);
  }
  await trace.fill("mart_");
  await page.evaluate(() => new Promise(requestAnimationFrame));
  assert.equal(await page.locator(".card").count(), 61);
  assert.ok(await isInside(page.locator(".card:not(.aside)").first(), page.locator(".viewport")));
});

test("Fit shows every function", async (t) => {
  const { page } = await open(t, PROJECT);
  await click(page, "button", "Fit");
  const overflow = await page
    .locator(".viewport")
    .evaluate((it) => [it.scrollWidth - it.clientWidth, it.scrollHeight - it.clientHeight]);
  assert.deepEqual(overflow, [0, 0]);
});

test("a click on a card's heading opens the function", async (t) => {
  const { page } = await open(t, PROJECT);
  await card(page, "load", "not run").locator(".head").click();
  await sees(page, "h1", "main/load");
});
