// Cells show what they hold, however long it is.

import assert from "node:assert/strict";
import { test } from "node:test";
import { LOAD } from "./projects.js";
import { open } from "./site.js";
import { click, texts } from "./user.js";

const TEXT = `Dear  Ana,\n\n    ${"lorem ipsum ".repeat(300)}one ${"dolor ".repeat(300)}<b>Bo</b>`;
const csv = (text) => `id,note\n1,"${text}"\n`;

test("a long text keeps its spaces and lines, and opens whole", async (t) => {
  const { page, run, visit } = await open(t, { "tablecast.toml": LOAD, "users.csv": csv(TEXT) });
  await run();
  await visit("tables/main/users");
  assert.match(await page.locator(".long").innerText(), /^Dear {2}Ana,↵↵ {4}lorem/);
  await page.locator(".long").click();
  assert.equal(await page.getByRole("dialog").locator("pre").innerText(), TEXT);
  await page.keyboard.press("Escape");
  await page.locator("dialog").waitFor({ state: "detached" });
  await page.keyboard.press("Enter");
  await click(page, "button", "Close");
});

test("Compare marks where two long texts differ", async (t) => {
  const files = { "tablecast.toml": LOAD, "users.csv": csv(TEXT) };
  const { page, write, run, visit } = await open(t, files);
  await run();
  await write("users.csv", csv(TEXT.replace("one", "two").replace("Bo", "Cy")));
  await run();
  await visit("tables/main/users?tab=compare");
  assert.match((await texts(page, "del"))[0], /^….{16}one dolor/);
  assert.deepEqual(await texts(page, ".changed mark"), ["one", "two"]);
  await page.locator("ins").click();
  assert.deepEqual(await texts(page, "dialog mark"), ["one", "Bo", "two", "Cy"]);
});

test("JSON shows as it is stored, and its null isn't NULL", async (t) => {
  const { page, run, visit } = await open(t, {
    "tablecast.toml": `${LOAD}\ncolumns = { id = "int64", doc = "json" }`,
    "users.csv": 'id,doc\n1,null\n2,\n3,"{""b"":1.0,""2"":2,""1"":3}"\n4,"""a"""\n',
  });
  await run();
  await visit("tables/main/users");
  const stored = ["null", "NULL", '{"b":1.0,"2":2,"1":3}', '"a"'];
  assert.deepEqual(await texts(page, ".grid tbody td:nth-of-type(2)"), stored);
  await click(page, "link", "Query");
  await page.getByText(/^4 rows in/).waitFor();
  assert.deepEqual(await texts(page, ".grid tbody td:nth-of-type(2)"), stored);
});
