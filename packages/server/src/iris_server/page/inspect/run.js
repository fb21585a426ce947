// The view of one run: its chart, its timeline, and the step that is chosen.

import { get, path } from "../net/api.js";
import { recoveryCard } from "../chat/recovery.js";
import { fill, h } from "../parts/dom.js";
import { count, dateAndTime, dollars, number, stateOf } from "../parts/format.js";
import { icon } from "../parts/icons.js";
import { loadInto } from "../parts/view.js";
import { currentRoute, to } from "../routes.js";
import { tokenChart } from "./chart.js";
import { runFrame } from "./frame.js";
import { stepDetails } from "./step.js";
import { timeline } from "./timeline.js";

// A held arrow key passes many steps, and only the last is fetched.
const SETTLING_MS = 120;

export function runView({ id }, signal) {
  let inspector = null;
  const frame = runFrame(id, "Timeline", signal, async (_run, reload) => {
    const [explanation, configuration, abandoned] = await Promise.all([
      get(path`runs/${id}/explain`, null, signal),
      get("describe", null, signal),
      get("abandoned-runs", null, signal),
    ]);
    const { run } = explanation;
    // A subagent is recovered through its parent.
    const crashed =
      run.phase === "active" && abandoned.find((one) => [id, run.parent_run_id].includes(one.run_id));
    inspector = stepInspector({ ...explanation, hasCrashed: Boolean(crashed) }, configuration, signal);
    inspector.open(currentRoute().step);
    return [
      summary(explanation, crashed),
      crashed && recoveryCard(crashed.run_id, reload),
      inspector.elements,
    ];
  });
  return { ...frame, update: ({ step }) => inspector?.open(step, { takesFocus: true }) };
}

function summary({ run, timeline: events, verified, unverified_steps: unverified }, crashed) {
  const { label, tone } = stateOf(crashed ? "abandoned" : (run.stop_reason ?? run.phase));
  const { input_tokens: input, output_tokens: output, cached_tokens: cached } = run.usage;
  const ofCalls = events.filter((event) => ["tool.claimed", "tool.finished"].includes(event.kind));
  const calls = new Set(ofCalls.map((event) => event.call_id ?? event.message.call_id)).size;
  const models = new Set(
    events.filter((event) => event.kind === "model.replied").map((event) => event.model),
  );
  const fault = unverified.length
    ? `${count(unverified.length, "request")} can't be rebuilt as sent`
    : "A stored source was changed";
  const figure = (name, value, detail, shade) =>
    h(
      "div",
      {},
      h("dt", {}, name),
      h("dd", { class: shade }, value),
      h("dd", {}, h("small", { class: "muted" }, detail)),
    );
  return h(
    "dl",
    { class: "figures" },
    figure("State", label, dateAndTime(run.created_at), tone),
    figure("Steps", number(run.model_steps), count(calls, "tool call")),
    figure(
      "Tokens",
      number(input + output),
      `${number(input)} in${cached ? ` (${number(cached)} cached)` : ""}, ${number(output)} out`,
    ),
    figure(
      "Cost",
      run.usage.cost_usd === null ? "No known price" : dollars(run.usage.cost_usd),
      [...models].join(", "),
    ),
    verified
      ? figure("Requests", "Verified", "Each was rebuilt and matches", "good")
      : figure("Requests", "Not verified", fault, "bad"),
  );
}

function stepInspector(explanation, configuration, signal) {
  const { run, steps } = explanation;
  const chart = steps.length ? tokenChart(steps, choose, signal) : null;
  const events = timeline(explanation, configuration.config_path);
  const heading = h("h2", { tabindex: -1 });
  const field = h("input", { type: "number", min: 0, max: steps.length - 1, "aria-label": "Go to step" });
  const move = (label, name, by) =>
    h(
      "button",
      { type: "button", "aria-label": label, onclick: () => choose((chosen ?? -1) + by) },
      icon(name),
    );
  const controls = h(
    "div",
    { class: "row", hidden: !chart },
    move("Previous step", "left", -1),
    field,
    move("Next step", "right", 1),
  );
  const details = h("div", { class: "stack wide" });
  const panel = h(
    "section",
    { class: "card stack step", "aria-label": "Request" },
    h("div", { class: "row spread" }, heading, controls),
    details,
  );
  let [chosen, timer, loading] = [null, null, null];

  function mark(step) {
    chosen = step;
    field.value = step ?? "";
    chart?.show(step);
  }

  function choose(step) {
    if (!(step in steps)) return;
    mark(step);
    clearTimeout(timer);
    timer = setTimeout(() => {
      history.replaceState(null, "", to.step(run.run_id, step));
      open(step);
    }, SETTLING_MS);
  }

  function open(step, { takesFocus = false } = {}) {
    clearTimeout(timer);
    loading?.abort();
    const { signal: wanted } = (loading = new AbortController());
    mark(step);
    events.show(step);
    heading.textContent = step === null ? "Request" : `Step ${step}`;
    if (step === null) {
      fill(
        details,
        h(
          "p",
          { class: "muted" },
          "Choose a step to see exactly what the model was sent, and where each part came from.",
        ),
      );
      return;
    }
    if (takesFocus) heading.focus();
    details.replaceChildren();
    loadInto(details, async () =>
      stepDetails(
        await get(path`runs/${run.run_id}/explain/${step}`, null, wanted),
        explanation,
        configuration,
        wanted,
      ),
    );
  }

  field.addEventListener("change", () => choose(field.valueAsNumber));
  signal.addEventListener("abort", () => {
    clearTimeout(timer);
    loading?.abort();
  });
  return { elements: [chart?.element, h("div", { class: "inspector" }, panel, events.element)], open };
}
