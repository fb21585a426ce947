// An approval or a question. It never takes the focus, so no key that was meant for the composer reaches it.

import { ACTOR, path, post } from "../net/api.js";
import { actionButton, attempt, problemLine } from "../parts/actions.js";
import { disclosure, h } from "../parts/dom.js";
import { dateAndTime } from "../parts/format.js";
import { argumentList, diffBlock, literal } from "../parts/literal.js";
import { recall, remember } from "../parts/storage.js";

const TITLES = { permission: "Approval needed", question: "Question", external: "Output needed" };

export function interactionCard(runId, asked, onAnswered) {
  const isExternal = asked.kind === "external";
  const isQuestion = asked.kind === "question" || isExternal;
  const problem = problemLine();
  const typedKey = `response:${asked.interaction_id}`;

  async function respond(response) {
    const body = { interaction_id: asked.interaction_id, response: { ...response, actor: ACTOR } };
    await post(path`runs/${runId}/resume`, body);
    remember(typedKey, "");
    onAnswered();
  }

  const choice = (label, response, attributes) =>
    actionButton(label, attributes, problem, () => respond(response));

  function typedChoice(label, verb, responseOf) {
    const field = h("input", { type: "text", "aria-label": label, placeholder: label, required: isQuestion });
    field.value = recall(typedKey);
    field.addEventListener("input", () => remember(typedKey, field.value));
    function onsubmit(event) {
      event.preventDefault();
      attempt(problem, () => respond(responseOf(field.value)));
    }
    return h("form", { class: "row typed", onsubmit }, field, h("button", { type: "submit" }, verb));
  }

  const always = `Don't ask again about this ${asked.subject ? "exact call" : "tool"} in this conversation`;
  const content = isQuestion
    ? [
        isExternal && whatItWouldDo(asked),
        asked.options.length > 0 &&
          h(
            "div",
            { class: "row" },
            asked.options.map((text) => choice(h("span", {}, literal(text)), { type: "answer", text })),
          ),
        h(
          "div",
          { class: "row" },
          isExternal
            ? typedChoice("Its output", "Send output", (text) => ({ type: "output", text }))
            : typedChoice("Your answer", "Answer", (text) => ({ type: "answer", text })),
          choice("Decline", { type: "reject" }, { class: "quiet" }),
        ),
      ]
    : [
        whatItWouldDo(asked),
        h(
          "div",
          { class: "row" },
          choice("Approve", { type: "approve" }, { class: "primary" }),
          choice("Always approve", { type: "approve", always: true }, { title: always }),
          typedChoice("Reason to reject (optional)", "Reject", (reason) => ({ type: "reject", reason })),
        ),
      ];
  const title = TITLES[asked.kind];
  return h(
    "section",
    { class: "card asking stack", "aria-label": title },
    h(
      "div",
      {},
      h("p", { class: "card-title" }, title),
      h("p", { class: "plain-text" }, literal(asked.prompt)),
    ),
    content,
    asked.expires_at && h("small", { class: "muted" }, `It expires on ${dateAndTime(asked.expires_at)}.`),
    problem,
  );
}

/** Whole and never clipped, because what is approved must be what was seen. */
function whatItWouldDo({ preview, subject, arguments: values }) {
  if (!preview) return argumentList(values);
  const isDiff = !subject && /^[-+]/.test(preview);
  return [
    isDiff ? diffBlock(preview) : h("pre", {}, literal(preview)),
    disclosure("Arguments", () => argumentList(values)),
  ];
}
