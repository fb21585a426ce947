// What can be done about a run whose process died.

import { ACTOR, path, post } from "../net/api.js";
import { storedEvents } from "../net/events.js";
import { actionButton, problemLine } from "../parts/actions.js";
import { h } from "../parts/dom.js";
import { literal } from "../parts/literal.js";
import { steady } from "../parts/steady.js";
import { loadInto } from "../parts/view.js";

const POLICIES = [
  ["stop", "Stop there", "End the run, and repeat nothing. The conversation can go on."],
  ["report", "Report it to the model", "Tell it that the outcome is unknown, and let it decide."],
  ["retry", "Retry the call", "Run it again. If it did work the first time, it happens twice."],
];

/** `onDone` is given what was done, in `words`. */
export function recoveryCard(runId, onDone) {
  const body = h("div", { class: "stack" });
  loadInto(body, async () => choices(runId, await begunCalls(runId), onDone));
  return h(
    "section",
    { class: "card broken stack", "aria-label": "Interrupted run" },
    h(
      "div",
      {},
      h("p", { class: "card-title" }, "Interrupted run"),
      h("p", {}, "Its process ended while it was at work."),
    ),
    body,
  );
}

/** Those with no result. A subagent's stand in place of the call that began it. */
async function begunCalls(runId) {
  const calls = new Map();
  for (const event of await storedEvents(runId)) {
    const call = calls.get(event.call_id);
    if (event.kind === "model.replied")
      for (const made of event.message.tool_calls) calls.set(made.call_id, made);
    else if (event.kind === "tool.finished") calls.delete(event.message.call_id);
    else if (event.kind === "tool.claimed") call.claim = event;
    else if (event.kind === "subagent.started") call.child = event.child_run_id;
    else if (event.response?.arguments && call) call.arguments = JSON.stringify(event.response.arguments);
  }
  const within = (child) =>
    begunCalls(child).catch((error) => (error.status === 404 ? [] : Promise.reject(error)));
  const begun = [...calls.values()].filter((call) => call.claim);
  return (await Promise.all(begun.map((call) => (call.child ? within(call.child) : call)))).flat();
}

function choices(runId, begun, onDone) {
  const problem = problemLine();
  const isUnknown = begun.some((call) => !call.claim.repeatable);
  const options = POLICIES.map(([value, name, meaning], at) =>
    h(
      "label",
      { class: "option" },
      h("input", { type: "radio", name: "policy", value, checked: at === 0 }),
      h("span", {}, h("strong", {}, name), h("small", { class: "muted" }, meaning)),
    ),
  );
  const form = h(
    "form",
    { onsubmit: (event) => event.preventDefault() },
    h("fieldset", {}, h("legend", {}, "Nobody knows whether it took effect."), options),
  );
  const act = (verb, body, words) =>
    post(path`runs/${runId}/${verb}`, { ...body, actor: ACTOR }).then(() => onDone({ words, isTaken: true }));
  const recover = () => act("recover", { on_unknown: form.policy.value }, "It was recovered.");
  return [
    h(
      "p",
      {},
      begun.length ? "This had begun:" : "No call had begun. Recovering goes on from the last saved step.",
    ),
    begun.map((call) =>
      h("pre", { class: "clipped", tabindex: 0 }, literal(`${call.name} ${call.arguments}`)),
    ),
    begun.length > 0 && !isUnknown && h("p", {}, "It is safe to repeat, so recovering runs it again."),
    steady(
      h(
        "div",
        { class: "stack controls" },
        isUnknown && form,
        h(
          "div",
          { class: "row" },
          actionButton("Recover", { class: "primary" }, problem, recover),
          actionButton("Cancel the run", {}, problem, () => act("cancel", {}, "It was cancelled.")),
        ),
      ),
    ),
    problem,
  ];
}
