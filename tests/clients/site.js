// A SLUICE_HOME of its own, and the processes that run in it.

import { execFile, spawn } from "node:child_process";
import { createHmac } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const SLUICE = resolve(process.env.SLUICE ?? join(ROOT, "target/debug/sluice"));
export const SECRET = "a-test-secret";
/** How long anything is waited for. No test passes or fails by being quick. */
export const PATIENCE = 120_000;

export async function eventually(what, check) {
  for (const end = Date.now() + PATIENCE; Date.now() < end; await sleep(50)) {
    const found = await check();
    if (found) return found;
  }
  throw new Error(`gave up waiting for ${what}`);
}

export const route = (name, provider, more = "") =>
  `[routes.${name}]\nprovider = "${provider}"\nsecret = { file = "secret" }\n${more}\n`;

const hmac = (body) => createHmac("sha256", SECRET).update(body).digest("hex");

export class Site {
  #endings = [];

  constructor() {
    this.home = mkdtempSync(join(tmpdir(), "sluice-"));
    this.project = join(this.home, "project");
    this.env = { PATH: `${dirname(SLUICE)}:/usr/bin:/bin`, HOME: join(this.home, "user"), SLUICE_HOME: this.home };
    mkdirSync(this.project);
    mkdirSync(this.env.HOME);
    this.write("secret", SECRET);
    this.write("token", "4242:a-test-token");
  }

  /** A site that ends with the test. */
  static of(test) {
    const site = new Site();
    test.after(() => site.close());
    return site;
  }

  async close() {
    for (const end of this.#endings.reverse()) await end();
    rmSync(this.home, { recursive: true, force: true, maxRetries: 5 });
  }

  write(name, content) {
    writeFileSync(join(this.home, name), content, { mode: 0o600 });
  }

  configure(config) {
    this.write("sluice.toml", `listen = "127.0.0.1:0"\n${config}\n[delivery]\nstartup_grace = "0s"\npace = "off"\n`);
  }

  async exec(program, args, env = {}) {
    const options = { cwd: this.project, env: { ...this.env, ...env }, timeout: 2 * PATIENCE };
    const running = promisify(execFile)(program, args, options);
    running.child.stdin.end();
    return (await running).stdout;
  }

  run(...args) {
    return this.exec(SLUICE, args);
  }

  async json(...args) {
    return JSON.parse(await this.run(...args, "--json"));
  }

  /** Starts a command that goes on running, and returns the first address that it prints. */
  start(...args) {
    const child = spawn(SLUICE, args, { cwd: this.project, env: this.env });
    const exited = once(child, "exit");
    this.#endings.push(() => child.kill() && exited);
    let said = "";
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (said += chunk));
    return eventually(`sluice ${args[0]}`, () => {
      if (child.exitCode !== null) throw new Error(said);
      return said.match(/(http:\S+)\n/)?.[1];
    });
  }

  async serve() {
    this.url = await this.start("serve");
  }

  /** The official client. What the server sends it unasked collects in `events` and `verdicts`. */
  async session(args = [], env = {}) {
    const client = new Client({ name: "sluice-tests", version: "1" });
    const [events, verdicts] = [[], []];
    client.fallbackNotificationHandler = async ({ method, params }) => {
      if (method === "notifications/claude/channel" && !params.meta.sluice_notice) events.push(params);
      if (method === "notifications/claude/channel/permission") verdicts.push(params);
    };
    const server = { command: SLUICE, args: ["mcp", ...args], env: { ...this.env, ...env }, stderr: "ignore" };
    this.#endings.push(() => client.close());
    await client.connect(new StdioClientTransport({ ...server, cwd: this.project }));
    this.url ??= `http://${await eventually("a gateway", async () => (await this.json("status")).gateway?.bound)}`;
    return {
      client,
      events,
      verdicts,
      event: (id) => eventually(`event ${id}`, () => events.find((event) => event.meta.event_id === id)),
      async call(name, parameters = {}) {
        const result = await client.callTool({ name, arguments: parameters });
        if (result.isError) throw new Error(result.content[0].text);
        return result.content[0].text;
      },
      ask: (request_id, input_preview) =>
        client.notification({
          method: "notifications/claude/channel/permission_request",
          params: { request_id, tool_name: "Bash", description: "Run a command", input_preview },
        }),
    };
  }

  /** A server on loopback that records requests. `answer` returns JSON, or writes the response itself. */
  async mock(answer) {
    const requests = [];
    const server = createServer(async (incoming, response) => {
      const body = JSON.parse((await text(incoming)) || "null");
      const request = { method: incoming.method, path: incoming.url, headers: incoming.headers, body };
      requests.push(request);
      const json = answer(request, response);
      if (json) response.setHeader("content-type", "application/json").end(JSON.stringify(json));
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    this.#endings.push(() => server.close().closeAllConnections());
    return { url: `http://127.0.0.1:${server.address().port}`, requests };
  }

  /** By default, signed as the generic provider signs. */
  async post(name, body, headers = { "x-signature-256": hmac(body) }) {
    const response = await fetch(`${this.url}/${name}`, { method: "POST", body, headers });
    return { status: response.status, text: await response.text(), id: response.headers.get("sluice-event-id") };
  }

  postGitHub(name, event, payload) {
    const body = JSON.stringify(payload);
    const headers = { "x-github-event": event, "x-hub-signature-256": `sha256=${hmac(body)}` };
    return this.post(name, body, { ...headers, "content-type": "application/json" });
  }
}
