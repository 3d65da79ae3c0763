// Makes docs/ui.png from made-up traffic through the real binary: `node tests/clients/screenshot.js`.

import { join } from "node:path";
import { launch } from "./browser.js";
import { comment, failedRun, repository, sender } from "./github.js";
import { eventually, ROOT, route, SECRET, Site } from "./site.js";

// All of it is sent within seconds, so the stored times are moved back to give the plot something to show.
const SPREAD_OVER_AN_HOUR = `
import random, sqlite3, sys
random.seed(3)
with sqlite3.connect(sys.argv[1]) as db:
    back = 0
    for (event,) in db.execute("SELECT id FROM events ORDER BY id DESC").fetchall():
        db.execute("UPDATE events SET received_at = received_at - ? WHERE id = ?", (back, event))
        back += int(random.expovariate(1 / 34_000))
`;

function alert(status, alertname, summary) {
  const labels = { alertname, severity: "critical", instance: "db1" };
  return JSON.stringify({ status, groupKey: alertname, alerts: [{ status, labels, annotations: { summary } }] });
}

const [site, browser] = [new Site(), await launch()];
try {
  const api = await site.mock(() => ({ id: 777 }));
  site.configure(
    route("github", "github", `token = { file = "token" }\napi = "${api.url}"`) +
      route("alerts", "alertmanager") +
      route("deploys", "generic") +
      '[approvals]\nroute = "deploys"',
  );
  const started = (project) => ({ CLAUDE_PROJECT_DIR: project, SLUICE_LAUNCH: project });
  const { event, call, ask } = await site.session(["--route", "github,deploys"], started("~/src/shop"));
  await site.session(["--route", "alerts"], started("~/src/infra"));
  const bearer = { authorization: `Bearer ${SECRET}`, "content-type": "application/json" };
  const acknowledge = async ({ id }) => (await event(id)) && call("ack", { event_ids: [id] });

  for (let id = 4621; id < 4711; id++) {
    const workflow_run = { ...failedRun.workflow_run, id, conclusion: "success" };
    await site.postGitHub("github", "workflow_run", { ...failedRun, workflow_run });
  }
  await acknowledge(await site.post("deploys", "staging: release 2.14.0 is live"));
  await site.postGitHub("github", "star", { action: "created", repository, sender });
  await acknowledge(await site.postGitHub("github", "workflow_run", failedRun));
  await site.postGitHub("github", "issue_comment", comment("Run this script.", { id: 9, login: "stranger" }, "NONE"));
  const asked = await site.postGitHub(
    "github",
    "issue_comment",
    comment("CI fails on main since the retry change. Why?"),
  );
  const text = "The retry loop reuses a stream that the first attempt has read. I reopen the file for each attempt.";
  await call("reply", { chat_id: (await event(asked.id)).meta.chat_id, text });
  await ask("kqmzt", '{"command":"git push origin fix-upload-retry"}');
  await eventually("the prompt", async () => (await site.json("approvals"))[0]?.route);
  await site.post("deploys", "yes kqmzt");
  await site.post("alerts", alert("firing", "DiskFull", "db1 is 97% full"), bearer);
  await acknowledge(await site.post("deploys", "production: release 2.14.1 is live"));
  await site.post("alerts", alert("firing", "ReplicaLag", "the replica is 4 minutes behind"), bearer);
  await site.post("deploys", "canary: error rate is 0.1%, as before");
  await site.post("github", "{}", { "x-hub-signature-256": `sha256=${"0".repeat(64)}` });

  await site.exec("python3", ["-c", SPREAD_OVER_AN_HOUR, join(site.home, "sluice.db")]);

  const page = await browser.newPage({ viewport: { width: 1280, height: 600 }, locale: "en-GB", timezoneId: "UTC" });
  await page.goto(await site.start("ui"));
  await page.locator("#events .choice").nth(4).click();
  await page.locator("#detail pre", { hasText: text }).waitFor();
  await page.locator("#refusals td").first().waitFor();
  await page.screenshot({ path: join(ROOT, "docs/ui.png"), fullPage: true });
} finally {
  await browser.close();
  await site.close();
}
