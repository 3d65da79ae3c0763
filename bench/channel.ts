// The peer: a channel as people write it by hand, with no sandbox and no store.
import { createHmac, timingSafeEqual } from "node:crypto";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const secret: Buffer<ArrayBuffer> = Buffer.from(process.env.WEBHOOK_SECRET ?? "");
const key: CryptoKey = await crypto.subtle.importKey("raw", secret, { name: "HMAC", hash: "SHA-256" }, false, [
  "verify",
]);
// Whether node:crypto or WebCrypto is quicker depends on the machine and the load, so both are measured.
const byNode: boolean = process.env.HMAC === "node";
const listeners = new Set<ReadableStreamDefaultController<string>>();
let chats = 0;

const mcp = new Server(
  { name: "webhook", version: "1" },
  { capabilities: { experimental: { "claude/channel": {} }, tools: {} } },
);
mcp.setRequestHandler(ListToolsRequestSchema, () => ({
  tools: [{ name: "reply", inputSchema: { type: "object", required: ["chat_id", "text"] } }],
}));
mcp.setRequestHandler(CallToolRequestSchema, ({ params }) => {
  const lines = `Reply to ${params.arguments?.chat_id}: ${params.arguments?.text}`.split("\n");
  for (const listener of listeners) listener.enqueue(`${lines.map((line) => `data: ${line}\n`).join("")}\n`);
  return { content: [{ type: "text", text: "sent" }] };
});
await mcp.connect(new StdioServerTransport());

function isSigned(body: string, given: Buffer): boolean {
  const digest = createHmac("sha256", secret).update(body).digest();
  return given.length === digest.length && timingSafeEqual(given, digest);
}

function replies(request: Request): Response {
  const stream = new ReadableStream<string>({
    start(listener): void {
      listeners.add(listener);
      listener.enqueue(": connected\n\n");
      request.signal.addEventListener("abort", () => listeners.delete(listener));
    },
  });
  return new Response(stream, { headers: { "content-type": "text/event-stream" } });
}

async function webhook(request: Request): Promise<Response> {
  const body = byNode ? await request.text() : await request.arrayBuffer();
  const given = Buffer.from(request.headers.get("x-signature-256") ?? "", "hex");
  const signed =
    typeof body === "string" ? isSigned(body, given) : await crypto.subtle.verify("HMAC", key, given, body);
  if (!signed) return new Response("unauthorized", { status: 401 });
  const content = typeof body === "string" ? body : Buffer.from(body).toString();
  const meta = { chat_id: String(++chats) };
  await mcp.notification({ method: "notifications/claude/channel", params: { content, meta } });
  return new Response("ok");
}

Bun.serve({
  hostname: "127.0.0.1",
  port: Number(process.env.PORT ?? 8788),
  fetch(request: Request): Response | Promise<Response> {
    return request.method === "GET" && request.url.endsWith("/events") ? replies(request) : webhook(request);
  },
});
