// `sluice ui` in headless Chromium.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { launch } from "./browser.js";
import { eventually, PATIENCE, ROOT, route, Site } from "./site.js";

let browser;
before(async () => {
  browser = await launch();
});
after(() => browser.close());

/** `quiet` fails if the page has raised an error, opened a dialog or asked another origin for anything. */
async function open(t, site) {
  const link = await site.start("ui");
  const page = await browser.newPage();
  t.after(() => page.close());
  page.setDefaultTimeout(PATIENCE);
  const surprises = [];
  page.on("pageerror", (error) => surprises.push(error.message));
  page.on("dialog", (dialog) => surprises.push(dialog.message()) && dialog.dismiss());
  page.on("console", (line) => /Content.Security.Policy|Trusted/.test(line.text()) && surprises.push(line.text()));
  page.on("request", (sent) => new URL(sent.url()).origin === new URL(link).origin || surprises.push(sent.url()));
  await page.goto(link);
  const shows = (selector, text) => page.locator(selector, { hasText: text }).first().waitFor();
  return { page, shows, quiet: () => assert.deepEqual(surprises, []) };
}

test("shows events as they come and change, and HTML in them stays text", async (t) => {
  const site = Site.of(t);
  site.configure(`${route("hook", "generic")}[approvals]\nroute = "hook"`);
  const html = `<img src="/planted" onerror="alert(1)"><script>alert(2)</script></pre></td><b id="planted">bold</b>`;
  const { event, call, ask } = await site.session([], { CLAUDE_PROJECT_DIR: html });
  const { page, shows, quiet } = await open(t, site);
  await shows("#events", "No events.");

  const { id } = await site.post("hook", `${html} \u202e`);
  await shows("#events tr", "pushed");
  await page.locator("#events tr", { hasText: html }).press("Enter");
  await shows("#detail pre", `${html} \\u{202e}`);
  await shows("#detail", /[\d,]+ of [\d,]+ fuel/);

  await call("reply", { chat_id: (await event(id)).meta.chat_id, text: `reply ${html}` });
  await ask("abcde", html);
  await site.post("hook", "forged", {});
  await shows("#events tr", "acknowledged");
  await shows("#detail pre", `reply ${html}`);
  await shows("#approvals tr", html);
  await shows("#sessions tr", html);
  await shows("#routes tr", "generic");
  await shows("#refusals tr", "header is missing");
  await shows("#traffic-caption", "at most 1");
  assert.equal(await page.locator(":focus", { hasText: "acknowledged" }).count(), 1, "a redraw keeps the focus");
  assert.equal(await page.locator("body :is(img, script, #planted)").count(), 0);
  quiet();
});

test("filters by state, and replays a failed request", async (t) => {
  const site = Site.of(t);
  const path = join(ROOT, "tests/guests/hostile.wasm");
  const pin = createHash("sha256").update(readFileSync(path)).digest("hex");
  site.configure(route("hook", "generic", `handler = { path = "${path}", sha256 = "${pin}" }`));
  await site.serve();
  await site.post("hook", "error");
  await site.post("hook", "ignore");
  const { page, shows, quiet } = await open(t, site);
  await shows("#events tr", "told to ignore");

  await page.getByLabel("State").selectOption("failed");
  await page.locator("#events tr", { hasText: "ignored" }).waitFor({ state: "detached" });
  await page.locator("#events tr", { hasText: "failed" }).click();
  await page.getByRole("button", { name: "Replay" }).click();
  await shows("#detail", "it failed again");

  site.configure(route("hook", "generic"));
  await shows("#faults", "sluice reload");
  await page.getByRole("button", { name: "Replay" }).click();
  await shows("#detail", "replayed as event 3, which is queued");
  assert.equal((await site.json("events", "show", "3")).content, "error");
  quiet();
});

test("follows the light or dark theme, fits a phone, and says what is down", async (t) => {
  const { page, shows, quiet } = await open(t, Site.of(t));
  await shows("#faults", "No gateway is running");
  const brightness = async (colorScheme) => {
    await page.emulateMedia({ colorScheme });
    return page.evaluate(() => {
      const { color, backgroundColor } = getComputedStyle(document.body);
      return [color, backgroundColor].map((rgb) => Number(rgb.match(/\d+/g)[1]));
    });
  };
  const [[lightText, lightPage], [darkText, darkPage]] = [await brightness("light"), await brightness("dark")];
  assert.ok(lightText < 64 && lightPage > 192 && darkText > 192 && darkPage < 64);

  await page.setViewportSize({ width: 390, height: 800 });
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);

  await page.context().setOffline(true);
  await shows("#faults", "Cannot refresh");
  await page.context().setOffline(false);
  await eventually("the fault to clear", async () => !(await page.textContent("#faults")).includes("Cannot refresh"));
  quiet();
});
