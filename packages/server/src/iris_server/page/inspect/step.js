// One step: the request that the model's adapter was handed, and the sources in force.

import { get, path } from "../net/api.js";
import { imagesOf } from "../parts/blobs.js";
import { disclosure, fill, h } from "../parts/dom.js";
import { count, number, oneLine, shortId, textOf } from "../parts/format.js";
import { argumentList, textBlock } from "../parts/literal.js";
import { loadInto } from "../parts/view.js";
import { to } from "../routes.js";
import { againstBudget } from "./chart.js";
import { documentList } from "./documents.js";
import { toolList } from "./tools.js";

const MESSAGES_A_PAGE = 30;

export function stepDetails(step, explanation, configuration, signal) {
  const part = (title, ...content) =>
    h("section", { class: "stack tight" }, h("h3", { class: "label" }, title), content);
  const { request, reply, error } = step;
  return [
    facts(step),
    request
      ? [
          part("System", request.system ? textBlock(request.system) : h("p", { class: "muted" }, "None.")),
          part("Messages", messageList(request.messages, step.message_sources, signal)),
        ]
      : h("p", { class: "problem" }, "A part of this request is missing from the store, or can't be read."),
    reply && part("Reply", messageBox(reply, null, signal)),
    error && part("No reply", h("p", { class: "problem" }, error.message)),
    request &&
      part(
        "Tools and settings",
        disclosure(count(request.tools.length, "tool"), () => toolList(request.tools)),
        disclosure(`${request.provider}/${request.model}`, () => argumentList(settingsOf(request))),
      ),
    part("Sources in force", sources(step, explanation, configuration, signal)),
  ];
}

function facts({ verified, digest, context }) {
  const verdict = h(
    "span",
    { class: `tag ${verified ? "good" : "bad"}` },
    verified ? "Verified" : "Not verified",
  );
  const rows = [
    ["Request", [h("code", {}, digest.slice(0, 12)), " ", verdict]],
    ["Model", context.model],
    ["Size", againstBudget(context)],
    ["Reported", context.reported_tokens && `${number(context.reported_tokens)} by the provider`],
    ["Summarised", context.summarised_messages && count(context.summarised_messages, "message")],
    [
      "Shortened",
      context.shortened.length &&
        `${count(context.shortened.length, "result")}: ${oneLine(context.shortened.join(", "), 80)}`,
    ],
    ["Left out", context.dropped.join(", ")],
  ];
  return h(
    "dl",
    { class: "pairs" },
    rows.map(([name, value]) => (value ? [h("dt", {}, name), h("dd", {}, value)] : null)),
  );
}

function settingsOf({ system, tools, messages, ...settings }) {
  return Object.fromEntries(
    Object.entries(settings).filter(([, value]) => !["null", "{}"].includes(JSON.stringify(value))),
  );
}

function messageList(messages, origins, signal) {
  const list = h("div", { class: "boxes" });
  const earlier = h("button", {
    type: "button",
    class: "quiet",
    onclick: () => addEarlier().querySelector("summary").focus(),
  });
  let first = messages.length;

  function addEarlier() {
    const end = first;
    first = Math.max(0, end - MESSAGES_A_PAGE);
    list.prepend(
      ...messages.slice(first, end).map((message, at) => messageBox(message, origins[first + at], signal)),
    );
    fill(earlier, `Show earlier messages (${number(first)})`).hidden = first === 0;
    return list;
  }

  return [earlier, addEarlier()];
}

function messageBox(message, origin, signal) {
  const text = textOf(message);
  const calls = (message.tool_calls ?? []).map((call) => `${call.name} ${call.arguments}`);
  const summary = [
    h("strong", {}, message.role),
    h(
      "span",
      { class: "gist" },
      oneLine([message.tool_name && `${message.tool_name}:`, text, ...calls].join(" ")),
    ),
    message.is_error && h("span", { class: "tag bad" }, "error"),
    origin && h("span", { class: origin === "history" ? "tag" : "tag busy" }, origin),
  ];
  return disclosure(
    summary,
    () => [text && textBlock(text), imagesOf(message, signal), calls.map(textBlock)],
    { class: "box" },
  );
}

function sources({ step, run_id: runId, activation_id: activationId }, { timeline }, configuration, signal) {
  const own = h("div", { class: "stack tight" });
  loadInto(own, async () => {
    const then = await get(path`runs/${runId}/configuration`, { activation_id: activationId }, signal);
    const {
      configuration_snapshot_id: id,
      source_documents: all,
      config_path: configPath,
    } = then.configuration;
    const documents = all.filter((source) => source.kind !== "packaged_prompt");
    const standing =
      then.changes?.length === 0 ? ", which is still today's. " : ", which isn't this server's today. ";
    const link = h("a", { href: to.runConfiguration(runId, activationId) }, "See its values and differences");
    return [
      h("p", {}, "Configuration ", h("code", {}, shortId(id)), standing, link),
      documents.length > 0 && documentList(documents, configPath),
    ];
  });
  const adopted = new Map();
  for (const event of timeline.filter((one) => one.kind === "source.adopted" && one.step <= step)) {
    const documents = adopted.get(event.adopter) ?? new Map();
    for (const source of event.documents) documents.set(source.document_id, source);
    adopted.set(event.adopter, documents);
  }
  return [
    own,
    [...adopted].map(([adopter, documents]) =>
      disclosure(`${count(documents.size, "document")} adopted by ${adopter}`, () =>
        documentList([...documents.values()], configuration.config_path),
      ),
    ),
  ];
}
