// An MCP server's question: a form to fill in, or a page to visit. The server checks the answer.

import { ACTOR, path, post } from "../net/api.js";
import { actionButton, attempt, problemLine } from "../parts/actions.js";
import { h } from "../parts/dom.js";
import { literal } from "../parts/literal.js";
import { steady } from "../parts/steady.js";

const YES_OR_NO = [
  [true, "Yes"],
  [false, "No"],
];

export function elicitationCard({ elicitation_id: id, elicitation }, onAnswered) {
  const { server, message, url, requested_schema: schema } = elicitation;
  const problem = problemLine();
  const fields = Object.entries(schema.properties ?? {}).map(([name, field]) =>
    fieldOf(`${id}/${name}`, name, field ?? {}, schema.required?.includes(name)),
  );

  async function reply(action, content) {
    await post(path`elicitations/${id}`, { action, content, actor: ACTOR });
    onAnswered({ isTaken: true, words: action === "accept" ? "It was answered." : "It was declined." });
  }

  function onsubmit(event) {
    event.preventDefault();
    const given = fields.map(({ name, read }) => [name, read()]);
    attempt(problem, () => reply("accept", Object.fromEntries(given)));
  }

  const card = h(
    "form",
    { class: "card asking stack", "aria-label": "Question from an MCP server", onsubmit },
    h(
      "div",
      {},
      h("p", { class: "card-title" }, "The MCP server ", literal(server), " asks"),
      h("p", { class: "plain-text" }, literal(message)),
    ),
    url &&
      h(
        "p",
        { class: "plain-text" },
        "If you trust this address, open it: ",
        h("a", { href: url, target: "_blank", rel: "noopener noreferrer" }, literal(url)),
      ),
    fields.map((field) => field.element),
    h(
      "div",
      { class: "row controls" },
      h("button", { type: "submit", class: "primary" }, url ? "I have done that" : "Accept"),
      actionButton("Decline", { class: "quiet" }, problem, () => reply("decline")),
    ),
    problem,
  );
  return steady(card);
}

/** `read` gives `undefined` for a field that is left empty. */
function fieldOf(group, name, field, isRequired) {
  const title = [literal(String(field.title || name)), !isRequired && " (optional)"];
  const hint = field.description && h("small", { class: "muted" }, literal(String(field.description)));
  const choices = field.type === "boolean" ? YES_OR_NO : choicesOf(field.items ?? field);
  const [controls, read] = choices.length ? chosen(group, field, choices) : typed(field);
  const element = choices.length
    ? h("div", { role: "group", "aria-label": field.title || name }, h("p", {}, title), hint, controls)
    : h("label", { class: "stack tight" }, h("span", {}, title), hint, controls);
  return { name, element, read };
}

/** Each value with its title, in any of the protocol's three spellings. */
function choicesOf({ oneOf, anyOf, enum: values = [], enumNames: titles }) {
  return [
    ...(oneOf ?? anyOf ?? []).filter((one) => one?.const !== undefined).map((one) => [one.const, one.title]),
    ...values.map((value, at) => [value, titles?.[at]]),
  ];
}

function chosen(group, field, choices) {
  const isList = field.type === "array";
  const type = isList ? "checkbox" : "radio";
  const preset = [field.default].flat();
  const boxes = choices.map(([value]) => h("input", { type, name: group, checked: preset.includes(value) }));
  const labels = choices.map(([value, title], at) =>
    h("label", { class: "option" }, boxes[at], h("span", {}, literal(String(title ?? value)))),
  );
  function read() {
    const values = choices.filter((_, at) => boxes[at].checked).map(([value]) => value);
    if (!isList) return values[0];
    return values.length || field.default ? values : undefined;
  }
  return [labels, read];
}

function typed(field) {
  const isNumber = field.type === "number" || field.type === "integer";
  const kind = isNumber ? { type: "number", step: "any" } : { type: "text", placeholder: field.format };
  const input = h("input", { ...kind, value: field.default, autocomplete: "off" });
  function read() {
    if (!input.value) return undefined;
    if (field.type === "array") return input.value.split(",").map((part) => part.trim());
    return isNumber ? input.valueAsNumber : input.value;
  }
  return [input, read];
}
