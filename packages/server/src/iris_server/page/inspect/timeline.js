// What happened in a run, in order, a page at a time.

import { disclosure, fill, h } from "../parts/dom.js";
import {
  asText,
  clockTime,
  count,
  decisionOf,
  number,
  oneLine,
  reliefOf,
  shortId,
  stateOf,
  textOf,
} from "../parts/format.js";
import { literal, textBlock } from "../parts/literal.js";
import { to } from "../routes.js";
import { documentList, near } from "./documents.js";

const ENTRIES_A_PAGE = 100;
const CAUSES = { start: "Started", resume: "Resumed", recover: "Recovered", close: "Closing" };
const REPLIES = { accept: "Answered", decline: "Declined", cancel: "Dropped" };

export function timeline(explanation, configPath) {
  const entries = explanation.timeline.flatMap((event) => {
    const entry = entryFor(event, explanation, configPath);
    return entry ? [{ ...entry, at: event.at }] : [];
  });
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
    h("p", {}, name, " ", h("bdi", {}, oneLine(text ?? ""))),
    h("time", { datetime: at }, clockTime(at)),
  );
  return h("li", { "data-tone": tone }, head, more?.());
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
      return { label: "Input", text: textOf(event.message) };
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
        text: `${count(event.usage.input_tokens, "token")} in, ${number(event.usage.output_tokens)} out`,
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
    case "tool.finished": {
      const { is_error: isError, tool_name: name } = event.message;
      return {
        label: isError ? "Error" : "Result",
        tone: isError ? "bad" : "plain",
        text: `${name}: ${oneLine(textOf(event.message), 70)}`,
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
  const side = (kind, sign, value) =>
    value !== null && h("span", { class: kind }, asText(value).trimEnd().replace(/^/gm, sign));
  const change = ({ kind, name, before, after }) =>
    disclosure(
      h("code", {}, kind === "document" ? near(name, configPath) : name),
      () => h("pre", { class: "diff" }, side("removed", "- ", before), side("added", "+ ", after)),
      { open: kind === "value" },
    );
  return {
    label: CAUSES[event.cause],
    tone: changes.length ? "warn" : "plain",
    text: `with configuration ${shortId(id)}${changes.length ? ", which had changed:" : ""}`,
    more: () => changes.map(change),
  };
}
