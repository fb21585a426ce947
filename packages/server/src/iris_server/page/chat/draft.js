// What the model has streamed of a reply that isn't stored yet.

import { h } from "../parts/dom.js";
import { growingReply } from "./reply.js";

export class Draft {
  element = h("div", { class: "draft" });
  #text = null;
  #reasoning = null;

  addText(text) {
    if (!this.#text) {
      this.#text = growingReply();
      this.element.append(this.#text.element);
    }
    this.#text.add(text);
  }

  addReasoning(text) {
    if (!this.#reasoning) {
      const body = h("div", { class: "disclosed plain-text" });
      this.#reasoning = h("details", { class: "reasoning", open: true }, h("summary", {}, "Reasoning"), body);
      this.element.insertBefore(this.#reasoning, this.#text?.element ?? null);
    }
    extend(this.#reasoning.lastChild, text);
  }

  /** What the failed attempt streamed is void. */
  retry({ attempt, cause, delay_seconds: seconds }) {
    this.#text?.element.remove();
    this.#reasoning?.remove();
    this.#text = this.#reasoning = null;
    const words = `Attempt ${attempt} failed, and another follows in ${Math.ceil(seconds)} s. ${cause}`;
    this.element.append(h("p", { class: "note warn" }, words));
  }

  /** The reply is stored. Gives what only the stream had: its reasoning and retries. */
  settle() {
    this.#text?.element.remove();
    if (this.#reasoning) this.#reasoning.open = false;
    const kept = [...this.element.children];
    this.drop();
    return kept;
  }

  drop() {
    this.element.replaceChildren();
    this.#text = this.#reasoning = null;
  }
}

function extend(element, text) {
  if (element.firstChild) element.firstChild.appendData(text);
  else element.append(text);
}
