// One call of `ask` by the TypeScript client. It prints what happens, and reads the person's replies.

import { createInterface } from "node:readline";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const { command, url, token, version, prompt, session } = JSON.parse(process.argv[2]);
const print = (value) => console.log(JSON.stringify(value));
const stop = new AbortController();
let reply;
createInterface({ input: process.stdin }).on("line", (line) => (line === "cancel" ? stop.abort() : reply(line)));

const client = new Client(
  { name: "the TypeScript client", version: "1" },
  {
    capabilities: { elicitation: { form: {} } },
    versionNegotiation: { mode: version === "2026-07-28" ? { pin: version } : "legacy" },
  },
);
client.setRequestHandler("elicitation/create", async ({ params }) => {
  const said = await new Promise((resolve) => ((reply = resolve), print({ asked: params.message })));
  return { action: "accept", content: { approved: said === "approve" } };
});
const headers = { Authorization: `Bearer ${token}` };
await client.connect(
  command
    ? new StdioClientTransport({ command: command[0], args: command.slice(1), env: process.env })
    : new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit: { headers } }),
);
if (client.getNegotiatedProtocolVersion() !== version) throw new Error("another version was agreed");
await client.listTools();
const progress = [];
try {
  const { structuredContent: result } = await client.callTool(
    { name: "ask", arguments: { prompt, session_id: session ?? undefined } },
    { signal: stop.signal, onprogress: ({ message }) => progress.push(message) },
  );
  print({ text: result.text, session: result.session_id, progress });
} catch (error) {
  if (!stop.signal.aborted) throw error;
  // It stays connected, so that the cancellation itself is what Iris acts on.
  print({ cancelled: true });
  await new Promise(() => {});
}
await client.close();
process.exit();
