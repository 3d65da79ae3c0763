// Real Claude Code, with a scripted model. Pushes and the permission relay need Anthropic's
// service, so this covers the handshake, the tools and the plugin. `run` isolates its network.

import assert from "node:assert/strict";
import { cpSync, readFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { ROOT, route, Site } from "./site.js";

const CLAUDE = join(ROOT, `tests/clients/node_modules/@anthropic-ai/claude-code-linux-${process.arch}/claude`);
assert.deepEqual(Object.keys(networkInterfaces()), ["lo"], "start this through tests/clients/run");

/** The model reads the inbox, replies to what it finds there, and says how that went. */
function nextBlock({ tools = [], messages }) {
  const tool = (name) => tools.find((offered) => offered.name.endsWith(`sluice__${name}`))?.name;
  const results = messages.flatMap(({ content }) => content).filter((block) => block.type === "tool_result");
  const last = JSON.stringify(results.at(-1)?.content);
  const use = (name, input) => ({ type: "tool_use", id: `toolu_${name}`, name: tool(name), input });
  if (!tool("inbox")) return { type: "text", text: "sluice's tools are missing" };
  if (results.length === 0) return use("inbox", {});
  const chat_id = last.match(/chat_id=\\"(.*?)\\"/)?.[1];
  return results.length === 1 && chat_id
    ? use("reply", { chat_id, text: "It is fixed." })
    : { type: "text", text: last };
}

function messagesApi({ path, body }, response) {
  if (!path.startsWith("/v1/messages") || path.includes("count_tokens")) return { input_tokens: 1 };
  const block = nextBlock(body);
  const usage = { input_tokens: 1, output_tokens: 1 };
  const message = { id: `msg_${body.messages.length}`, type: "message", role: "assistant", model: body.model, usage };
  const [content_block, delta, stop_reason] =
    block.type === "text"
      ? [{ ...block, text: "" }, { type: "text_delta", text: block.text }, "end_turn"]
      : [{ ...block, input: {} }, { type: "input_json_delta", partial_json: JSON.stringify(block.input) }, "tool_use"];
  if (!body.stream) return { ...message, content: [block], stop_reason };
  response.setHeader("content-type", "text/event-stream");
  for (const event of [
    { type: "message_start", message: { ...message, content: [] } },
    { type: "content_block_start", index: 0, content_block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason }, usage },
    { type: "message_stop" },
  ]) {
    response.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
  }
  response.end();
}

/** Sets the project up as a user would, beside a route that it does not take, and runs one turn. */
async function answersAnEvent(site, prefix, ...args) {
  site.configure(route("other", "generic") + route("builds", "generic"));
  await site.run("init", "generic", "--route", "builds", "--allow-tools");
  await site.serve();
  await site.post("other", "not for this project");
  const { id } = await site.post("builds", "build 1234 failed");

  const model = await site.mock(messagesApi);
  const env = { ANTHROPIC_BASE_URL: model.url, ANTHROPIC_API_KEY: "placeholder", SLUICE_HOME: undefined };
  const said = await site.exec(CLAUDE, ["-p", "Handle the inbox.", ...args], env);
  assert.match(said, /"sent"/);

  const { tools, ...conversation } = model.requests.findLast(({ body }) => body?.tools?.length).body;
  assert.deepEqual(
    tools.map((tool) => tool.name).filter((name) => name.includes("sluice")),
    ["ack", "inbox", "reply"].map((name) => `${prefix}__${name}`),
  );
  assert.match(JSON.stringify(conversation), /call reply with the tag's chat_id/);
  assert.match(JSON.stringify(conversation), /build 1234 failed/);
  assert.doesNotMatch(JSON.stringify(conversation), /not for this project/);
  const event = await site.json("events", "show", id);
  assert.deepEqual([event.state, event.replies.map((reply) => reply.text)], ["acknowledged", ["It is fixed."]]);
}

test("calls inbox and reply, through the entry that init writes", async (t) => {
  await answersAnEvent(Site.of(t), "mcp__sluice", "--mcp-config", ".mcp.json");
});

test("calls inbox and reply, through the installed plugin", async (t) => {
  const site = Site.of(t);
  const marketplace = join(site.home, "marketplace");
  for (const part of [".claude-plugin", "plugin"])
    cpSync(join(ROOT, part), join(marketplace, part), { recursive: true });
  await site.exec(CLAUDE, ["plugin", "marketplace", "add", marketplace]);
  await site.exec(CLAUDE, ["plugin", "install", "sluice@sluice", "--scope", "local"]);
  await answersAnEvent(site, "mcp__plugin_sluice_sluice");
  assert.match(await site.run("doctor"), /ok +client: the plugin starts sluice/);
});

test("finds the plugin and the marketplace valid", async (t) => {
  const site = Site.of(t);
  for (const path of [ROOT, join(ROOT, "plugin")]) {
    assert.match(await site.exec(CLAUDE, ["plugin", "validate", "--strict", path]), /Validation passed/);
  }
  const { version } = JSON.parse(readFileSync(join(ROOT, "plugin/.claude-plugin/plugin.json")));
  assert.equal(await site.run("--version"), `sluice ${version}\n`);
});
