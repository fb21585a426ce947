// An approval or a question. It never takes the focus, so no key that was meant for the composer reaches it.

import { ACTOR, path, post } from "../net/api.js";
import { actionButton, attempt, problemLine } from "../parts/actions.js";
import { disclosure, fill, h } from "../parts/dom.js";
import { dateAndTime } from "../parts/format.js";
import { argumentList, diffBlock, literal } from "../parts/literal.js";
import { steady } from "../parts/steady.js";
import { recall, remember } from "../parts/storage.js";
import { argumentFields } from "./editing.js";
import { outcomeOf } from "./outcome.js";

const TITLES = { permission: "Approval needed", question: "Question", external: "Output needed" };
const DECIDING = ["type", "text", "reason", "arguments"];

/** Gives what became of it, in `words`. `isTaken` is false if someone or something else came first. */
export async function respond(runId, asked, response) {
  const body = { interaction_id: asked.interaction_id, response: { ...response, actor: ACTOR } };
  let refusal = null;
  try {
    await post(path`runs/${runId}/resume`, body);
  } catch (error) {
    if (error.status !== 409) throw error;
    refusal = error;
  }
  // An answer that comes too late is accepted too, and only ends the run.
  const outcome = await outcomeOf(runId, asked);
  if (!outcome && refusal) throw refusal;
  const stored = outcome?.response;
  const isSame = (key) => JSON.stringify(stored[key] || "") === JSON.stringify(response[key] || "");
  const isTaken = Boolean(stored) && (!refusal || DECIDING.every(isSame));
  const words = outcome?.words ?? "Its run was out of time.";
  return { isTaken, words: isTaken ? words : `Your answer was not used. ${words}` };
}

/** `onAnswered` is given what `respond` gives. */
export function interactionCard(runId, asked, onAnswered) {
  const problem = problemLine();
  const typedKey = `response:${asked.interaction_id}`;

  async function send(response) {
    const outcome = await respond(runId, asked, response);
    remember(typedKey, "");
    onAnswered(outcome);
  }

  const choice = (label, response, attributes) =>
    actionButton(label, attributes, problem, () => send(response));

  function typedChoice(field, verb, responseOf, ...more) {
    field.value = recall(typedKey);
    field.addEventListener("input", () => remember(typedKey, field.value));
    function onsubmit(event) {
      event.preventDefault();
      attempt(problem, () => send(responseOf(field.value)));
    }
    return h("form", { class: "row typed", onsubmit }, field, more, h("button", { type: "submit" }, verb));
  }

  const title = TITLES[asked.kind];
  const controls = { permission, question, external }[asked.kind](asked, {
    choice,
    typedChoice,
    problem,
    send,
  });
  return steady(
    h(
      "section",
      { class: "card asking stack", "aria-label": title },
      h(
        "div",
        {},
        h("p", { class: "card-title" }, title),
        h("p", { class: "plain-text" }, literal(asked.prompt)),
      ),
      asked.kind !== "question" && whatItWouldDo(asked),
      h("div", { class: "stack controls" }, controls),
      asked.expires_at && h("small", { class: "muted" }, `It expires on ${dateAndTime(asked.expires_at)}.`),
      problem,
    ),
  );
}

const line = (label) => h("input", { type: "text", "aria-label": label, placeholder: label });

function permission(asked, { choice, typedChoice, problem, send }) {
  const editor = h("div", { class: "stack" });
  const approve = choice("Approve", { type: "approve" }, { class: "primary" });
  const scope = asked.subject ? "this exact call" : asked.tool_name;
  const always =
    asked.can_be_granted &&
    !asked.subagent_run_id &&
    choice(`Always approve ${scope} in this conversation`, { type: "approve", always: true });
  const edit = h("button", { type: "button", hidden: !Object.keys(asked.arguments).length }, "Edit");

  edit.addEventListener("click", () => {
    const fields = !editor.firstChild && argumentFields(asked.arguments);
    const sendEdited = () => send({ type: "approve", arguments: fields.read() });
    const button = actionButton("Approve as edited", { class: "primary" }, problem, sendEdited);
    fill(editor, fields && [fields.elements, h("div", {}, button)]);
    // These would run the call as it was, and not as the fields show it.
    for (const other of [approve, always].filter(Boolean)) other.hidden = Boolean(fields);
    edit.textContent = fields ? "Discard the edit" : "Edit";
    editor.querySelector("textarea")?.focus();
  });

  const reject = typedChoice(line("Reason to reject (optional)"), "Reject", (reason) => ({
    type: "reject",
    reason,
  }));
  return [editor, h("div", { class: "row" }, approve, edit, always, reject)];
}

function question({ options }, { choice, typedChoice }) {
  function answerOf(text) {
    if (!text.trim()) throw new Error("Write an answer, or decline.");
    return { type: "answer", text };
  }
  const offered = options.map((text) => choice(h("span", {}, literal(text)), { type: "answer", text }));
  return [
    h("div", { class: "row" }, offered),
    h(
      "div",
      { class: "row" },
      typedChoice(line("Your answer"), "Answer", answerOf),
      choice("Decline", { type: "reject" }, { class: "quiet" }),
    ),
  ];
}

function external(_asked, { choice, typedChoice }) {
  const field = h("textarea", {
    rows: 3,
    class: "literal",
    "aria-label": "Its output",
    placeholder: "Its output",
  });
  const failed = h("input", { type: "checkbox" });
  const outputOf = (text) => ({ type: "output", text, is_error: failed.checked });
  const form = typedChoice(field, "Send output", outputOf, h("label", { class: "row" }, failed, "It failed"));
  form.append(choice("Decline", { type: "reject" }, { class: "quiet" }));
  return form;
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
