// The real binary, serving a project in a temporary folder, and Chromium looking at it.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rename, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

const {
  TABLECAST_TEST_BINARY: binary,
  TABLECAST_TEST_CHROMIUM: chosen,
  TABLECAST_TEST_PAGE_FROM_DISK: isFromDisk,
} = process.env;

const found = () => execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({
  executablePath: chosen ?? found(),
  args: ["--disable-quic"],
});
after(() => browser.close());

/**
 * Serves these files until the test ends. The test then fails if the page threw, broke its own
 * content policy, or asked another origin for anything.
 */
export async function open(test, files, env = {}) {
  assert.ok(binary, "set TABLECAST_TEST_BINARY, or run .ci/page");
  const folder = await mkdtemp(join(tmpdir(), "tablecast-page-"));
  // The server must never see half of a file.
  const write = async (name, text) => {
    await writeFile(join(folder, `.${name}`), text);
    await rename(join(folder, `.${name}`), join(folder, name));
  };
  await Promise.all(Object.entries(files).map(([name, text]) => write(name, text)));
  const server = spawn(binary, ["serve", "--listen", "0"], { cwd: folder, env });
  const ended = once(server, "exit");
  const origin = await address(server);
  const api = async (path, body) => {
    const headers = { "content-type": "application/json" };
    const request = body && { method: "POST", headers, body: JSON.stringify(body) };
    return (await fetch(new URL(`api/v1/${path}`, origin), request)).json();
  };
  // The server would give them some seconds to end.
  const cancelRuns = async () => {
    server.kill("SIGCONT");
    for (const { name, running } of await api("functions")) {
      if (running) await api(`functions/${name}/cancel`, {});
    }
  };
  const stop = async () => {
    server.kill("SIGCONT");
    server.kill();
    assert.deepEqual(await ended, [0, null]);
  };
  // Not UTC, so that a time which is taken for the wrong zone shows.
  const page = await browser.newPage({ timezoneId: "Asia/Kolkata" });
  const troubles = [];
  test.after(async () => {
    await page.close();
    await cancelRuns().catch(() => {});
    await stop();
    await rm(folder, { recursive: true });
    assert.deepEqual(troubles, []);
  });

  page.on("pageerror", (error) => troubles.push(error.message));
  page.on("console", (line) => /Security Policy/.test(line.text()) && troubles.push(line.text()));
  page.on("request", (it) => it.url().startsWith(origin) || troubles.push(it.url()));
  if (isFromDisk) await page.route(/\/$|\.(js|css)$/, fromDisk);
  await page.goto(origin);

  const run = async () => assert.ok((await api("runs", { wait: true })).ok);
  const visit = (fragment) => page.goto(new URL(`#/${fragment}`, origin).href);
  return { page, server, api, run, visit, write, stop };
}

/** Answers with the page's file as it is now, so that an edit needs no new binary. */
async function fromDisk(route) {
  const name = new URL(route.request().url()).pathname.slice(1) || "index.html";
  const policy = (await route.fetch()).headers()["content-security-policy"];
  const path = fileURLToPath(new URL(`../src/${name}`, import.meta.url));
  await route.fulfill({ path, headers: { "content-security-policy": policy } });
}

function address(server) {
  return new Promise((resolve, reject) => {
    let log = "";
    server.stderr.on("data", (chunk) => {
      log += chunk;
      const [, origin] = /listening on (\S+)\n/.exec(log) ?? [];
      if (origin) resolve(origin);
    });
    server.on("close", () => reject(new Error(log)));
  });
}
