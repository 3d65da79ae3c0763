// The peer: a channel as people write it by hand, with no sandbox and no store.
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const secret: Buffer<ArrayBuffer> = Buffer.from(process.env.WEBHOOK_SECRET ?? "");
const key: CryptoKey = await crypto.subtle.importKey("raw", secret, { name: "HMAC", hash: "SHA-256" }, false, [
  "verify",
]);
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

async function webhook(request: Request, path: string): Promise<Response> {
  const body = await request.arrayBuffer();
  const given = Buffer.from(request.headers.get("x-signature-256") ?? "", "hex");
  if (!(await crypto.subtle.verify("HMAC", key, given, body))) return new Response("unauthorized", { status: 401 });
  const content = Buffer.from(body).toString();
  const meta = { chat_id: String(++chats), path, method: request.method };
  await mcp.notification({ method: "notifications/claude/channel", params: { content, meta } });
  return new Response("ok");
}

Bun.serve({
  hostname: "127.0.0.1",
  port: Number(process.env.PORT ?? 8788),
  fetch(request: Request): Response | Promise<Response> {
    const path = request.url.slice(request.url.indexOf("/", "http://".length)).split("?", 1)[0] ?? "/";
    return request.method === "GET" && path === "/events" ? replies(request) : webhook(request, path);
  },
});
