// One run in a conversation, drawn from its events.

import { ACTOR, path, post } from "../net/api.js";
import { actionButton, problemLine } from "../parts/actions.js";
import { imagesOf } from "../parts/blobs.js";
import { disclosure, fill, h } from "../parts/dom.js";
import { count, oneLine, reliefOf, stateOf, textOf } from "../parts/format.js";
import { textBlock } from "../parts/literal.js";
import { to } from "../routes.js";
import { Call } from "./call.js";
import { Draft } from "./draft.js";
import { elicitationCard } from "./elicitation.js";
import { interactionCard } from "./interaction.js";
import { reply } from "./markdown.js";
import { recoveryCard } from "./recovery.js";

const CUT_SHORT = {
  length: "The reply reached the output limit.",
  content_filter: "The provider's filter stopped the reply.",
};

const REPLIES = { accept: "It was answered.", decline: "It was declined.", cancel: "It was dropped." };

export class Turn {
  lastEventId = 0;
  state = "queued";
  hasEnded = false;
  input = null;
  #calls = new Map();
  #draft = new Draft();
  #entries = h("div", { class: "stack" });
  #card = h("div");
  #footer = h("div", { class: "row footer" });
  #pending = new Map();
  #form = null;
  #hasBegun = false;
  #isSubagent = false;
  #isAbandoned = false;
  #lastWords = "";
  #steps = 0;
  #host;

  /** `host` has `signal`, `onAnswered()` and `onChange(turn, news)`. */
  constructor(runId, host) {
    this.runId = runId;
    this.#host = host;
    this.#footer.append(h("span"), h("span"), h("a", { href: to.run(runId) }, "Timeline"));
    this.element = h(
      "article",
      { class: "turn stack" },
      this.#entries,
      this.#draft.element,
      this.#card,
      this.#footer,
    );
  }

  take(kind, event, id) {
    if (id && id <= this.lastEventId) return;
    this.lastEventId = id || this.lastEventId;
    const call = this.#calls.get(event.call_id ?? event.message?.call_id);
    switch (kind) {
      case "text.delta":
        return this.#draft.addText(event.text);
      case "reasoning.delta":
        return this.#draft.addReasoning(event.text);
      case "model.retrying":
        return this.#draft.retry(event);
      case "run.queued":
      case "run.started":
        if (this.input === null) this.#add(this.#said(event.message));
        this.input = textOf(event.message);
        this.#isSubagent = Boolean(event.parent_run_id);
        this.#hasBegun = kind === "run.started";
        return this.#become(this.#hasBegun ? "active" : "queued");
      case "activation.started":
        this.#draft.drop();
        return this.#become("active");
      case "activation.paused":
        return this.#become("queued");
      case "input.steered":
        return this.#add(this.#said(event.message));
      case "model.replied":
        return this.#replied(event);
      case "model.failed":
        this.#steps = event.step + 1;
        this.#add(...this.#draft.settle());
        return event.retried && this.#note(`${whatFollows(event)} ${event.error.message}`);
      case "context.trimmed":
        return this.#note(`${reliefOf(event)}.`);
      case "context.compacted":
        return this.#add(disclosure(`${reliefOf(event)}.`, () => textBlock(event.summary)));
      case "compaction.failed":
        return this.#note(`A summary failed. ${event.error.message}`);
      case "output.rejected":
        return this.#note(`The answer didn't fit its format. ${event.problem}`);
      case "reminder.added":
        return this.#add(
          disclosure(`A reminder from ${event.source}`, () => textBlock(textOf(event.message))),
        );
      case "tool.claimed":
        return call?.setState("Running", "busy");
      case "tool.progress":
        return call?.showProgress(event);
      case "elicitation.requested":
        this.#form = { ...event.elicitation, card: elicitationCard(event, this.#host.onAnswered) };
        this.#add(this.#form.card);
        return this.#host.onChange(this, `The MCP server ${this.#form.server} asks: ${this.#form.message}`);
      case "elicitation.resolved":
        this.#closeForm();
        return this.#note(event.reason ? `That got no answer: ${event.reason}.` : REPLIES[event.reply.action]);
      case "tool.finished":
        for (const [key, asked] of this.#pending) {
          if (asked.call_id === event.message.call_id) this.#pending.delete(key);
        }
        return call?.finish(event);
      case "tool.feedback":
        return call?.addFeedback(event.texts);
      case "subagent.started":
        return call?.addSubagent(event);
      case "interaction.requested":
        this.#pending.set(event.interaction.interaction_id, event.interaction);
        return this.#wait();
      case "run.waiting":
        this.#pending = new Map(event.interaction_ids.map((key) => [key, this.#pending.get(key)]));
        return this.#wait();
      case "interaction.resolved":
        return this.#resolved(event, call);
      case "ending.noted":
        if (!event.partial_text) return;
        this.#add(...this.#draft.settle(), reply(event.partial_text, this.#host.signal));
        return this.#note("This reply is partial.");
      case "run.finished":
        return this.#finish(event);
    }
  }

  dropDraft() {
    this.#draft.drop();
  }

  setAbandoned(isAbandoned) {
    if (this.state !== "active" || isAbandoned === this.#isAbandoned) return;
    this.#isAbandoned = isAbandoned;
    fill(this.#card, isAbandoned && recoveryCard(this.runId, this.#host.onAnswered));
    this.#drawFooter();
  }

  stop() {
    return post(path`runs/${this.runId}/cancel`, { actor: ACTOR });
  }

  #said(message) {
    const text = textOf(message);
    return h(
      "div",
      { class: "said stack tight" },
      h("span", { class: "unseen" }, "You said:"),
      imagesOf(message, this.#host.signal),
      text && h("p", { class: "plain-text", dir: "auto" }, text),
    );
  }

  #replied({ step, message, finish_reason: reason }) {
    this.#steps = step + 1;
    this.#pending.clear();
    this.#lastWords = textOf(message);
    this.#add(...this.#draft.settle());
    if (this.#lastWords.trim()) this.#add(reply(this.#lastWords, this.#host.signal));
    for (const made of message.tool_calls) {
      const call = new Call(made, this.#host.signal);
      this.#calls.set(made.call_id, call);
      this.#add(call.element);
    }
    if (CUT_SHORT[reason]) this.#note(CUT_SHORT[reason]);
  }

  #resolved({ interaction_id: key, response }, call) {
    const asked = this.#pending.get(key);
    const isFirst = key === this.#pending.keys().next().value;
    this.#pending.delete(key);
    call?.addDecision(response, asked?.kind === "question" && asked.prompt);
    if (this.state === "waiting") return isFirst ? this.#become("queued") : this.#wait();
  }

  #closeForm() {
    if (!this.#form) return;
    const { card, server, message } = this.#form;
    card.replaceWith(h("p", { class: "note" }, `The MCP server ${server} asked: ${message}`));
    this.#form = null;
  }

  #wait() {
    const all = [...this.#pending.values()];
    for (const asked of all) this.#calls.get(asked.call_id)?.setState("Waiting", "warn");
    this.#become("waiting", `${all[0].kind === "question" ? "A question: " : ""}${all[0].prompt}`);
    // One at a time, since a call's preview is brought up to date when its turn comes.
    this.#card.append(
      this.#isSubagent
        ? h(
            "p",
            { class: "note" },
            "Answer it in its parent's conversation, or under ",
            h("a", { href: to.inbox }, "Needs attention"),
            ".",
          )
        : interactionCard(this.runId, all[0], this.#host.onAnswered),
    );
  }

  #finish({ stop_reason: reason, error }) {
    const { label, tone } = stateOf(reason);
    this.hasEnded = true;
    this.#draft.drop();
    if (error && tone === "bad") {
      const cause = h("p", { class: "plain-text" }, error.message);
      this.#add(h("div", { class: "card broken" }, h("p", { class: "card-title" }, label), cause));
    }
    this.#become(reason, error ? `${label}. ${error.message}` : oneLine(this.#lastWords, 500) || label);
  }

  #become(state, news) {
    // A crash leaves a question with no event to end it.
    this.#closeForm();
    this.state = state;
    this.#isAbandoned = false;
    this.#card.replaceChildren();
    this.#drawFooter();
    this.#host.onChange(this, news);
  }

  #drawFooter() {
    const { label, tone } = stateOf(this.#isAbandoned ? "abandoned" : this.state);
    const [state, detail] = this.#footer.children;
    fill(state, label).className = `state ${tone}`;
    if (this.hasEnded) fill(detail, count(this.#steps, "step"));
    else if (this.#hasBegun) fill(detail);
    else {
      const problem = problemLine();
      fill(
        detail,
        actionButton("Withdraw", { class: "quiet" }, problem, () => this.stop().then(this.#host.onAnswered)),
        problem,
      );
    }
  }

  #note(text) {
    this.#add(h("p", { class: "note" }, text));
  }

  #add(...elements) {
    this.#entries.append(...elements);
  }
}

function whatFollows({ fallback, model }) {
  return Number.isInteger(fallback)
    ? `${model} failed, so the next model is asked.`
    : "The request was refused, and is changed and sent again.";
}
