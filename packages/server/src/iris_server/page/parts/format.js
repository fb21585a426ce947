// Numbers, times and states in words.

const STATES = new Map([
  ["queued", ["Queued", "busy"]],
  ["active", ["Working", "busy"]],
  ["waiting", ["Waiting for you", "warn"]],
  ["abandoned", ["Left by a crash", "bad"]],
  ["completed", ["Completed", "good"]],
  ["failed", ["Failed", "bad"]],
  ["cancelled", ["Stopped", "plain"]],
  ["deadline_exceeded", ["Out of time", "bad"]],
  ["interaction_expired", ["Nobody answered in time", "bad"]],
  ["budget_exhausted", ["Out of budget", "bad"]],
  ["outcome_unknown", ["Outcome unknown", "bad"]],
]);

/** For a run's phase or stop reason. */
export function stateOf(name) {
  const [label, tone] = STATES.get(name) ?? [name, "plain"];
  return { label, tone };
}

export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const shortId = (id) => id.slice(id.lastIndexOf(":") + 1).slice(0, 12);
export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

export const tokensIn = (usage) => usage.input_tokens + usage.output_tokens;

export function dollars(amount) {
  if (amount > 0 && amount < 0.0001) return "under $0.0001";
  return `$${amount.toFixed(amount > 0 && amount < 1 ? 4 : 2)}`;
}

/** An unknown price is left out, and never shown as nothing. */
export function usageOf(usage) {
  const tokens = count(tokensIn(usage), "token");
  return usage.cost_usd === null ? tokens : `${tokens} · ${dollars(usage.cost_usd)}`;
}

const CLOCK = new Intl.DateTimeFormat([], { timeStyle: "medium", hourCycle: "h23" });
export const clockTime = (at) => CLOCK.format(new Date(at));
export const dateAndTime = (at) =>
  new Date(at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export function shortDate(at) {
  const date = new Date(at);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], isToday ? { timeStyle: "short" } : { dateStyle: "medium" });
}

export function fileSize(bytes) {
  if (bytes < 1000) return count(bytes, "byte");
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export function oneLine(text, most = 160) {
  const characters = [
    ...text
      .slice(0, most * 4)
      .replace(/\s+/g, " ")
      .trim(),
  ];
  return characters.slice(0, most).join("") + (characters.length > most ? "…" : "");
}

export function textOf(message) {
  return message.content.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n");
}

export function decisionOf({ type, always, reason, text, actor, arguments: edited }) {
  const approve = edited ? "Edited and approved" : always ? "Always approved" : "Approved";
  const verb = { approve, reject: "Rejected", answer: "Answered", output: "Output given" }[type];
  const words = edited ? JSON.stringify(edited) : reason || (type === "answer" && text) || "";
  return { verb, by: `by ${actor || "someone unnamed"}`, words };
}

export function reliefOf({ kind, repair, tokens_before: before, tokens_after: after }) {
  const what = kind === "context.compacted" ? "Older messages were summarised" : "Old results were shortened";
  return `${repair?.replace(/\.$/, "") ?? what}: from ${number(before)} to ${count(after, "token")}`;
}
