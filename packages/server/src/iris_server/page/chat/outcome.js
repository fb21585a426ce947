// What really became of an approval or a question, read from its run's events.

import { storedEvents } from "../net/events.js";
import { decisionOf, stateOf } from "../parts/format.js";

/** `response` is the one that was stored, if any. Gives null while it is still open. */
export async function outcomeOf(runId, { interaction_id: id, expires_at: expiry }) {
  const events = await storedEvents(runId);
  const resolved = events.find((one) => one.kind === "interaction.resolved" && one.interaction_id === id);
  if (resolved) {
    const { verb, by, words } = decisionOf(resolved.response);
    return { response: resolved.response, words: `${verb} ${by}${words ? `: ${words}` : "."}` };
  }
  const ending = events.find((one) => one.kind === "run.finished")?.stop_reason;
  if (ending === "interaction_expired" || (!ending && expiry && Date.parse(expiry) <= Date.now())) {
    return { words: "It had expired, so the call was not run." };
  }
  if (ending) return { words: `It was not answered, and its run has ended: ${stateOf(ending).label}.` };
  const since = events.slice(events.findIndex((one) => one.interaction?.interaction_id === id));
  const awaited = since.findLast((one) => one.kind === "run.waiting")?.interaction_ids;
  return awaited && !awaited.includes(id) ? { words: "It is no longer asked in this form." } : null;
}
