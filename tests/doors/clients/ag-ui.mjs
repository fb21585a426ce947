// One message by AG-UI's client. It prints what happens, and reads the person's replies.

import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";
import { HttpAgent } from "@ag-ui/client";

const { url, token, prompt, session } = JSON.parse(process.argv[2]);
const print = (value) => console.log(JSON.stringify(value));
const agent = new HttpAgent({
  url: `${url}/api/ag-ui`,
  headers: { Authorization: `Bearer ${token}` },
  threadId: "thread",
  initialMessages: session ?? [],
});
const tools = [{ name: "confetti", description: "Celebrate.", parameters: { type: "object" } }];
let reply;
createInterface({ input: process.stdin }).on("line", (line) => {
  if (line !== "cancel") return reply(line);
  agent.abortRun();
  print({ cancelled: true });
});

let pending = [];
const subscriber = {
  onRunFinishedEvent: ({ pendingToolCallIds }) => void (pending = pendingToolCallIds ?? []),
  onRunErrorEvent: ({ event }) => print({ error: event.message }),
};
agent.addMessage({ id: randomUUID(), role: "user", content: prompt });
await agent.runAgent({ tools }, subscriber);
while (agent.pendingInterrupts.length || pending.length) {
  for (const toolCallId of pending.splice(0)) {
    agent.addMessage({ id: randomUUID(), role: "tool", toolCallId, content: "Thrown." });
  }
  const resume = [];
  for (const { id, message, metadata } of agent.pendingInterrupts) {
    const said = await new Promise((resolve) => ((reply = resolve), print({ asked: message, metadata })));
    resume.push({ interruptId: id, status: "resolved", payload: { approved: said === "approve" } });
  }
  await agent.runAgent({ tools, resume }, subscriber);
}
print({ text: agent.messages.at(-1).content, session: agent.messages });
process.exit();
