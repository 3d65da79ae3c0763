// The official TypeScript client stands in for Claude Code, where that needs Anthropic's service.

import assert from "node:assert/strict";
import { test } from "node:test";
import { comment } from "./github.js";
import { eventually, route, Site } from "./site.js";

test("connects, and receives events in order", async (t) => {
  const site = Site.of(t);
  site.configure(route("hook", "generic"));
  const { client, events, event, call } = await site.session();
  assert.deepEqual(client.getServerCapabilities().experimental, { "claude/channel": {} });
  assert.match(client.getInstructions(), /call reply with the tag's chat_id/);
  await client.ping();

  const bodies = Array.from({ length: 200 }, (_, index) => `número ${index} 🙂`);
  const ids = (await Promise.all(bodies.map((body) => site.post("hook", body)))).map((answer) => answer.id);
  const inOrder = ids.toSorted((a, b) => a - b);
  await event(inOrder.at(-1));
  assert.deepEqual(
    events.map(({ meta, content }) => [meta.event_id, content]),
    inOrder.map((id) => [id, bodies[ids.indexOf(id)]]),
  );

  assert.match(await call("inbox", { event_id: ids[7] }), /número 7 🙂/);
  await call("ack", { event_ids: ids });
  assert.equal((await site.json("events", "--state", "acknowledged")).length, 200);
  assert.doesNotMatch(await call("inbox"), /número/);
});

test("replies, reacts and edits through a platform's API", async (t) => {
  const site = Site.of(t);
  const api = await site.mock(() => ({ id: 777 }));
  site.configure(route("ci", "github", `token = { file = "token" }\napi = "${api.url}"`));
  const { client, event, call } = await site.session();
  const tools = (await client.listTools()).tools.map((tool) => tool.name);
  assert.deepEqual(tools, ["reply", "ack", "inbox", "react", "edit_message"]);

  const { id } = await site.postGitHub("ci", "issue_comment", comment("Please look."));
  const { chat_id, message_id } = (await event(id)).meta;
  assert.match(await call("react", { chat_id, message_id, emoji: "👀" }), /^sent/);
  assert.equal(await call("reply", { chat_id, text: "Looking." }), "sent (message_id: 777)");
  assert.match(await call("edit_message", { chat_id, message_id: "777", text: "Fixed." }), /^sent/);
  await assert.rejects(call("reply", { chat_id: "nowhere", text: "Lost." }), /unknown chat_id/);

  assert.deepEqual(
    api.requests.map(({ method, path, body }) => [method, path, body.content ?? body.body.split("\n")[0]]),
    [
      ["POST", "/repos/example/shop/issues/comments/501/reactions", "eyes"],
      ["POST", "/repos/example/shop/issues/12/comments", "Looking."],
      ["PATCH", "/repos/example/shop/issues/comments/777", "Fixed."],
    ],
  );
});

test("gets the verdicts on its permission requests", async (t) => {
  const site = Site.of(t);
  site.configure(`${route("desk", "generic")}[approvals]\nroute = "desk"`);
  const { client, ask, verdicts, events } = await site.session();
  assert.deepEqual(client.getServerCapabilities().experimental["claude/channel/permission"], {});

  await ask("abcde", '{"command":"make deploy"}');
  await ask("fghij", '{"command":"make clean"}');
  await eventually("the prompts", async () => (await site.json("approvals")).filter((one) => one.route).length === 2);
  await site.post("desk", "Yes ABCDE");
  await site.post("desk", "no fghij");
  await eventually("the verdicts", () => verdicts.length === 2);
  assert.deepEqual(verdicts, [
    { request_id: "abcde", behavior: "allow" },
    { request_id: "fghij", behavior: "deny" },
  ]);
  assert.deepEqual(events, []);
});
