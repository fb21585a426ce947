// One run in a conversation, drawn from its events.

import { ACTOR, path, post } from "../net/api.js";
import { actionButton, problemLine } from "../parts/actions.js";
import { imagesOf } from "../parts/blobs.js";
import { disclosure, fill, h, keyed, setChildren } from "../parts/dom.js";
import { count, oneLine, reliefOf, stateOf, textOf, tokensIn, usageOf } from "../parts/format.js";
import { textBlock } from "../parts/literal.js";
import { abilities } from "../overview.js";
import { to } from "../routes.js";
import { Call } from "./call.js";
import { Draft } from "./draft.js";
import { elicitationCard } from "./elicitation.js";
import { interactionCard, respond } from "./interaction.js";
import { recoveryCard } from "./recovery.js";
import { reply } from "./reply.js";

const CUT_SHORT = {
  length: "The reply reached the output limit.",
  content_filter: "The provider's filter stopped the reply.",
};

const CAN_GO_ON = new Set(["failed", "budget_exhausted", "deadline_exceeded"]);

const REPLIES = { accept: "It was answered.", decline: "It was declined.", cancel: "It was dropped." };

export class Turn {
  lastEventId = 0;
  state = "queued";
  hasEnded = false;
  input = null;
  #calls = new Map();
  #running = new Set();
  #draft = new Draft();
  #entries = h("div", { class: "stack" });
  #card = h("div", { class: "stack" });
  #cardsOf = keyed(
    (asked) => asked.interaction_id,
    (asked) => interactionCard(this.runId, asked, (outcome) => this.#answered(outcome)),
  );
  #again = h("div");
  #usage = { input_tokens: 0, output_tokens: 0, cost_usd: 0 };
  #models = new Set();
  #footer = h("div", { class: "row footer" });
  #pending = new Map();
  #form = null;
  #hasBegun = false;
  #isSubagent = false;
  #isAbandoned = false;
  #lastWords = "";
  #steps = 0;
  #changes;
  #host;

  /** `host` has `signal`, `onAnswered()`, `onSent()` and `onChange(turn, news)`. */
  constructor(runId, host) {
    this.runId = runId;
    this.#host = host;
    this.#changes = h("a", { href: to.changes(runId), hidden: true }, "Changes");
    this.#footer.append(h("span"), h("span"), h("a", { href: to.run(runId) }, "Timeline"));
    abilities().then(
      ({ rewind }) => rewind && this.#footer.append(this.#changes),
      () => {},
    );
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
    if (event.usage) this.#count(event.usage);
    switch (kind) {
      case "text.delta":
        return this.#draft.addText(event.text);
      case "reasoning.delta":
        return this.#draft.addReasoning(event.text);
      case "model.retrying":
        return this.#draft.retry(event);
      case "run.queued":
      case "run.started":
        if (this.input === null) {
          if (event.retry) this.#note("Tried again, from where it stopped.");
          else this.#add(this.#said(event.message));
        }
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
        this.#changes.hidden = this.#isSubagent;
        if (call) this.#running.add(call);
        return call?.begin();
      case "command.output":
        return call?.showOutput(event);
      case "tool.progress":
        return call?.showProgress(event);
      case "elicitation.requested":
        this.#form = { ...event.elicitation, card: elicitationCard(event, this.#host.onAnswered) };
        this.#add(this.#form.card);
        return this.#host.onChange(this, `The MCP server ${this.#form.server} asks: ${this.#form.message}`);
      case "elicitation.resolved":
        this.#closeForm();
        return this.#note(
          event.reason ? `That got no answer: ${event.reason}.` : REPLIES[event.reply.action],
        );
      case "tool.finished":
        for (const [key, asked] of this.#pending) {
          if (asked.call_id === event.message.call_id) this.#pending.delete(key);
        }
        this.#running.delete(call);
        this.#drawCards();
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
        this.#add(...this.#draft.settle(), reply(event.partial_text));
        return this.#note("This reply is partial.");
      case "run.finished":
        return this.#finish(event);
    }
  }

  dropDraft() {
    for (const call of this.#calls.values()) call.dropOutput();
    this.#draft.drop();
  }

  setAbandoned(isAbandoned) {
    if (this.state !== "active" || isAbandoned === this.#isAbandoned) return;
    this.#isAbandoned = isAbandoned;
    fill(this.#card, isAbandoned && recoveryCard(this.runId, this.#host.onAnswered));
    for (const call of this.#running)
      call.setState(...(isAbandoned ? ["Interrupted", "bad"] : ["Running", "busy"]));
    this.#drawFooter();
  }

  stop() {
    return post(path`runs/${this.runId}/cancel`, { actor: ACTOR });
  }

  /** Only a conversation's last run can be tried again. */
  setLast(isLast) {
    this.#again.hidden = !isLast;
  }

  /** The question that the composer's text would answer, if there is just one. */
  get question() {
    const questions = [...this.#pending.values()].filter((asked) => asked.kind === "question");
    return this.state === "waiting" && questions.length === 1 ? questions[0] : null;
  }

  async answer(text) {
    const { isTaken, words } = await respond(this.runId, this.question, { type: "answer", text });
    if (!isTaken) throw new Error(words);
  }

  #answered({ isTaken, words }) {
    if (!isTaken) this.#add(h("p", { class: "problem", role: "alert" }, words));
    this.#host.onAnswered();
  }

  #count(usage) {
    if (!tokensIn(usage) && !usage.cost_usd) return;
    const sum = this.#usage;
    sum.input_tokens += usage.input_tokens;
    sum.output_tokens += usage.output_tokens;
    sum.cost_usd = sum.cost_usd === null || usage.cost_usd === null ? null : sum.cost_usd + usage.cost_usd;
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

  #replied({ step, message, model, finish_reason: reason }) {
    if (model) this.#models.add(model);
    this.#steps = step + 1;
    this.#pending.clear();
    this.#lastWords = textOf(message);
    this.#add(...this.#draft.settle());
    if (this.#lastWords.trim()) this.#add(reply(this.#lastWords));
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
    call?.addDecision(response, asked);
    this.#drawCards();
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
  }

  #drawCards() {
    if (this.#isAbandoned) return;
    const pending = this.hasEnded ? [] : [...this.#pending.values()];
    if (!this.#isSubagent) return setChildren(this.#card, this.#cardsOf(pending));
    const link = h("a", { href: to.inbox }, "Needs attention");
    const note = h("p", { class: "note" }, "Answer it in its parent's conversation, or under ", link, ".");
    fill(this.#card, pending.length > 0 && note);
  }

  #finish({ stop_reason: reason, error }) {
    const { label, tone } = stateOf(reason);
    this.hasEnded = true;
    this.#draft.drop();
    if (error && tone === "bad") {
      const cause = h("p", { class: "plain-text" }, error.message);
      const title = h("p", { class: "card-title" }, label);
      this.#add(h("div", { class: "card broken stack tight" }, title, cause, this.#again));
      const problem = problemLine();
      const retry = () => post(path`runs/${this.runId}/retry`, {}).then(this.#host.onSent);
      if (CAN_GO_ON.has(reason) && !this.#isSubagent)
        fill(this.#again, actionButton("Try again", {}, problem, retry), problem);
    }
    this.#become(reason, error ? `${label}. ${error.message}` : oneLine(this.#lastWords, 500) || label);
  }

  #become(state, news) {
    // A crash leaves a question with no event to end it.
    this.#closeForm();
    this.state = state;
    this.#isAbandoned = false;
    this.#drawCards();
    this.#drawFooter();
    this.#host.onChange(this, news);
  }

  #drawFooter() {
    const { label, tone } = stateOf(this.#isAbandoned ? "abandoned" : this.state);
    const [state, detail] = this.#footer.children;
    fill(state, label).className = `state ${tone}`;
    if (this.hasEnded) {
      const used = tokensIn(this.#usage) > 0 && usageOf(this.#usage);
      fill(
        detail,
        [count(this.#steps, "step"), [...this.#models].join(", "), used].filter(Boolean).join(" · "),
      );
    } else if (this.#hasBegun) fill(detail);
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
