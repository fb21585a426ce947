// One tool call: a line that opens to its arguments and its result.

import { parseJson } from "../net/api.js";
import { downloadButton, imagesOf } from "../parts/blobs.js";
import { fill, h } from "../parts/dom.js";
import { fateOf } from "../parts/fates.js";
import { asText, decisionOf, number, oneLine, textOf } from "../parts/format.js";
import { argumentList, literal, textBlock } from "../parts/literal.js";
import { to } from "../routes.js";

const LIVE_CHARS = 20_000;
// Colours and cursor moves, which only a terminal could show.
const ESCAPES = /\x1b\[[0-9;?]*[A-Za-z]/g;

export class Call {
  attempts = 0;
  isRejected = false;
  #live = null;
  #parts = [];
  #body = h("div", { class: "disclosed" });
  #state = h("span");
  #details;
  #signal;

  constructor({ name, arguments: written }, signal) {
    const values = objectIn(written);
    const gist = oneLine(values ? asText(Object.values(values)[0] ?? "") : written);
    const summary = h(
      "summary",
      {},
      h("code", {}, literal(name)),
      h("span", { class: "gist" }, literal(gist)),
      this.#state,
    );
    this.#signal = signal;
    this.#details = h("details", { class: "box", ontoggle: () => this.#draw() }, summary, this.#body);
    this.element = h("div", { class: "call" }, this.#details);
    this.#add("Arguments", () => (values ? argumentList(values) : textBlock(written)));
    this.setState("Pending", "plain");
  }

  setState(label, tone) {
    fill(this.#state, label).className = `state ${tone}`;
  }

  begin() {
    this.attempts += 1;
    this.dropOutput();
    this.setState("Running", "busy");
  }

  /** Only its end is kept, since the result follows. */
  showOutput({ text, skipped_chars: skipped }) {
    this.#live ??= this.element.appendChild(
      h("pre", { class: "clipped live", tabindex: 0, "aria-label": "Output so far" }),
    );
    const live = this.#live;
    const isAtTheEnd = live.scrollHeight - live.scrollTop - live.clientHeight < 20;
    const gap = skipped ? `\n[${number(skipped)} characters are left out.]\n` : "";
    live.textContent = (live.textContent + gap + text).replace(ESCAPES, "").slice(-LIVE_CHARS);
    if (isAtTheEnd) live.scrollTop = live.scrollHeight;
  }

  dropOutput() {
    this.#live?.remove();
    this.#live = null;
  }

  showProgress({ progress, total, message }) {
    const done = total ? `${Math.floor((100 * progress) / total)}%` : number(progress);
    this.setState([done, message && [" ", h("bdi", {}, oneLine(message.slice(0, 40)))]], "busy");
  }

  finish({ message, artifact }) {
    const [label, tone] = fateOf(message, this);
    this.dropOutput();
    this.setState(label, tone);
    this.#add(message.is_error ? label : "Result", () => [
      textBlock(textOf(message) || "(No text.)"),
      imagesOf(message, this.#signal),
      message.whole_result && downloadButton(message.whole_result, this.#signal, "The whole result"),
    ]);
    if (artifact) this.element.append(downloadButton(artifact, this.#signal));
  }

  addFeedback(texts) {
    if (texts.length) this.#add("From hooks", () => texts.map(textBlock));
  }

  addDecision(response, asked) {
    const { verb, by, words } = decisionOf(response);
    if (asked?.kind === "question") this.element.append(h("p", { class: "note" }, asked.prompt));
    else if (asked?.subagent_run_id) {
      const made = literal(oneLine(`${asked.tool_name} ${JSON.stringify(asked.arguments)}`));
      this.element.append(h("p", { class: "note" }, "The subagent's call: ", h("code", {}, made)));
    }
    this.isRejected = response.type === "reject" && !asked?.subagent_run_id;
    this.element.append(h("p", { class: "note" }, `${verb} ${by}`, words && [": ", h("bdi", {}, words)]));
    this.setState("Pending", "plain");
  }

  addSubagent({ selector, child_session_id: sessionId }) {
    const link = h("a", { href: to.conversation(sessionId) }, "Open its run");
    this.element.append(
      h("p", { class: "note" }, "Given to the subagent ", h("bdi", {}, selector), ". ", link),
    );
  }

  #add(title, content) {
    this.#parts.push(() => h("div", { class: "stack tight" }, h("p", { class: "label" }, title), content()));
    this.#draw();
  }

  // Most calls are never opened, and a long run has thousands.
  #draw() {
    if (this.#details.open) this.#body.append(...this.#parts.splice(0).map((make) => make()));
  }
}

function objectIn(text) {
  try {
    const value = parseJson(text);
    return typeof value === "object" && !Array.isArray(value) ? value : null;
  } catch {
    return null;
  }
}
