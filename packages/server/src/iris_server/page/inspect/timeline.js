// What happened in a run, in order, a page at a time.

import { disclosure, fill, h } from "../parts/dom.js";
import { fateOf } from "../parts/fates.js";
import {
  asText,
  clockTime,
  count,
  decisionOf,
  dollars,
  number,
  oneLine,
  reliefOf,
  shortId,
  stateOf,
  textOf,
} from "../parts/format.js";
import { literal, textBlock } from "../parts/literal.js";
import { to } from "../routes.js";
import { changeBox } from "./differences.js";
import { documentList } from "./documents.js";

const ENTRIES_A_PAGE = 100;
const CAUSES = { start: "Started", resume: "Resumed", recover: "Recovered", close: "Closing" };
const POLICIES = {
  stop: "to stop at a call of unknown outcome",
  report: "to tell the model",
  retry: "to retry the call",
};
const CRASH = { label: "Crashed", tone: "bad", text: "Its process ended, or lost its hold on the run." };
const MOST_CHARS = 160;
const REPLIES = { accept: "Answered", decline: "Declined", cancel: "Dropped" };

export function timeline(explanation, configPath) {
  const calls = new Map();
  const entries = explanation.timeline.flatMap((event) => {
    const entry = callEntry(event, calls) ?? entryFor(event, explanation, configPath);
    return [crashBefore(event), entry].filter(Boolean).map((one) => ({ ...one, at: event.at }));
  });
  if (explanation.hasCrashed) entries.push({ ...CRASH, at: explanation.run.updated_at });
  const list = h("ol", { class: "timeline" });
  const range = h("small", { class: "muted" });
  const turn = (label, by) => h("button", { type: "button", onclick: () => showPage(page + by) }, label);
  const pager = h(
    "div",
    { class: "row", hidden: entries.length <= ENTRIES_A_PAGE },
    range,
    turn("Earlier", -1),
    turn("Later", 1),
  );
  let [page, chosen] = [null, null];

  function showPage(wanted) {
    const first = wanted * ENTRIES_A_PAGE;
    if (first in entries && wanted !== page) {
      page = wanted;
      const shown = entries.slice(first, first + ENTRIES_A_PAGE);
      fill(
        list,
        shown.map((entry) => item(entry, explanation.run.run_id)),
      );
      range.textContent = `${number(first + 1)}–${number(first + shown.length)} of ${number(entries.length)}`;
    }
    for (const link of list.querySelectorAll("a[data-step]")) {
      link.ariaCurrent = link.dataset.step === String(chosen) ? "step" : null;
    }
  }

  function show(step) {
    chosen = step;
    const at = entries.findIndex((entry) => entry.step === step);
    showPage(at < 0 ? (page ?? 0) : Math.floor(at / ENTRIES_A_PAGE));
  }

  const title = h("div", { class: "row spread" }, h("h2", {}, "Timeline"), pager);
  return { element: h("section", { class: "stack events", "aria-label": "Timeline" }, title, list), show };
}

function item({ label, text, tone = "plain", step, more, at }, runId) {
  const name =
    step === undefined
      ? h("strong", {}, label)
      : h("a", { href: to.step(runId, step), "data-step": step }, `Step ${step}`);
  const head = h(
    "div",
    { class: "head" },
    h("p", {}, name, " ", h("bdi", {}, oneLine(text ?? "", MOST_CHARS))),
    h("time", { datetime: at }, clockTime(at)),
  );
  const whole = text?.length > MOST_CHARS && disclosure("All of it", () => textBlock(text));
  return h("li", { "data-tone": tone }, head, whole, more?.());
}

const crashBefore = (event) => event.kind === "activation.started" && event.cause === "recover" && CRASH;

/** `calls` gathers what has happened to each call so far. */
function callEntry(event, calls) {
  const id = event.call_id ?? event.interaction?.call_id ?? event.message?.call_id;
  if (!id) return null;
  if (!calls.has(id)) calls.set(id, { attempts: 0, isRejected: false, isSubagent: false });
  const call = calls.get(id);
  call.isSubagent ||= event.kind === "subagent.started";
  if (event.kind === "interaction.resolved")
    call.isRejected = event.response.type === "reject" && !call.isSubagent;
  if (event.kind === "tool.claimed") {
    // A subagent is entered again after each wait, and goes on where it was.
    if (call.isSubagent) return null;
    call.attempts += 1;
    return call.attempts > 1
      ? { label: "Began again", tone: "warn", text: `${event.tool_name}, attempt ${call.attempts}` }
      : { label: "Began", text: event.tool_name };
  }
  if (event.kind !== "tool.finished") return null;
  const [label, tone] = event.message.is_error ? fateOf(event.message, call) : ["Result", "plain"];
  return { label, tone, text: `${event.message.tool_name}: ${textOf(event.message)}` };
}

function toolChanges({ added, changed, removed, instructions_changed: hasNewInstructions }) {
  return [
    ...added.map(({ name }) => `added ${name}`),
    ...removed.map((name) => `removed ${name}`),
    ...changed.map(({ name }) => `changed ${name}`),
    ...(hasNewInstructions ? ["changed the instructions"] : []),
  ].join(", ");
}

function entryFor(event, { activations, unverified_steps: unverified }, configPath) {
  const unverifiedTag = () =>
    unverified.includes(event.step) && h("p", {}, h("span", { class: "tag bad" }, "Not verified"));
  switch (event.kind) {
    case "run.queued":
      return { label: "Queued" };
    case "run.started":
      return {
        label: event.retry ? "Tried again" : "Input",
        text: event.retry?.input ?? textOf(event.message),
      };
    case "activation.started":
      return activationEntry(event, activations, configPath);
    case "activation.paused":
      return { label: "Paused", text: "as its host was stopping" };
    case "source.adopted":
      return {
        label: "Adopted",
        text: `by ${event.adopter}`,
        more: () =>
          disclosure(count(event.documents.length, "document"), () =>
            documentList(event.documents, configPath),
          ),
      };
    case "model.replied":
      return {
        step: event.step,
        tone: "busy",
        text: [
          event.model,
          `${count(event.usage.input_tokens, "token")} in, ${number(event.usage.output_tokens)} out`,
          event.usage.cost_usd && dollars(event.usage.cost_usd),
        ]
          .filter(Boolean)
          .join(" · "),
        more: () => [unverifiedTag(), replyLines(event.message)],
      };
    case "model.failed":
      return { step: event.step, tone: "bad", text: event.error.message, more: unverifiedTag };
    case "context.trimmed":
    case "context.compacted":
      return {
        label: "Context",
        text: reliefOf(event),
        more: () => event.summary && disclosure("The summary", () => textBlock(event.summary)),
      };
    case "compaction.failed":
      return { label: "A summary failed", tone: "warn", text: event.error.message };
    case "output.rejected":
      return { label: "Invalid answer", tone: "warn", text: event.problem };
    case "tools.changed":
      return { label: "Tools changed", text: toolChanges(event) };
    case "elicitation.requested": {
      const { server, message, url } = event.elicitation;
      return { label: "Asked", tone: "warn", text: `by the MCP server ${server}: ${message} ${url ?? ""}` };
    }
    case "elicitation.resolved": {
      const { action, actor, content } = event.reply;
      return {
        label: REPLIES[action],
        text: event.reason ?? `by ${actor ?? "someone unnamed"}`,
        more: () => content && disclosure("The answer", () => textBlock(asText(content))),
      };
    }
    case "tool.feedback":
      return event.texts.length > 0 && { label: "Hook", text: event.texts.join(" ") };
    case "subagent.started":
      return {
        label: "Subagent",
        text: event.selector,
        more: () => h("a", { href: to.run(event.child_run_id) }, "Open its run"),
      };
    case "interaction.requested":
      return { label: "Asked", tone: "warn", text: event.interaction.prompt };
    case "interaction.resolved": {
      const { verb, by, words } = decisionOf(event.response);
      return { label: verb, tone: "warn", text: `${event.tool_name}, ${by}${words && `: ${words}`}` };
    }
    case "input.steered":
      return { label: "Steered", text: textOf(event.message) };
    case "reminder.added":
      return { label: "Reminded", text: textOf(event.message) };
    case "ending.noted":
      return { label: "Told the model", text: textOf(event.message) };
    case "grants.withdrawn":
      return { label: "Withdrawn", tone: "warn", text: event.grants.map((one) => one.tool_name).join(", ") };
    case "run.undone":
      return { label: event.is_redo ? "Redone" : "Undone", tone: "warn", text: textOf(event.message) };
    case "session.renamed":
      return { label: "Renamed", text: event.title };
    case "goal.changed":
      return { label: "Goal", text: event.goal?.status ?? "cleared" };
    case "cancel.requested":
      return {
        label: "Asked to stop",
        tone: "warn",
        text: `by ${event.actor || "someone unnamed"}${event.reason ? `: ${event.reason}` : ""}`,
      };
    case "run.finished":
      return { ...stateOf(event.stop_reason), text: event.error?.message };
    default:
      return null;
  }
}

function replyLines(message) {
  const text = oneLine(textOf(message));
  const calls = message.tool_calls.map((call) =>
    h("code", { class: "made" }, literal(oneLine(`${call.name} ${call.arguments}`))),
  );
  return [text && h("p", {}, text), calls];
}

function activationEntry(event, activations, configPath) {
  const activation = activations.find((one) => one.activation_id === event.activation_id);
  if (!activation) return { label: CAUSES[event.cause] };
  const { configuration_snapshot_id: id, changes } = activation;
  const choice =
    event.cause === "recover" && event.actor
      ? `by ${event.actor}, who chose ${POLICIES[event.on_unknown]}, `
      : "";
  return {
    label: CAUSES[event.cause],
    tone: changes.length ? "warn" : "plain",
    text: `${choice}with configuration ${shortId(id)}${changes.length ? ", which had changed:" : ""}`,
    more: () => changes.map((change) => changeBox(change, configPath)),
  };
}
