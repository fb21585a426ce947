// A reply of the model's, stored or still streaming.

import { copyButton } from "../parts/actions.js";
import { fill, h, setChildren } from "../parts/dom.js";
import { asWritten, blocksOf } from "./markdown.js";

const SHORTEST_PAUSE_MS = 50;

export function reply(text) {
  const body = h("div", { class: "reply" }, blocksOf(text));
  const toggle = h("button", { type: "button", class: "quiet", "aria-pressed": "false" }, "As written");
  toggle.addEventListener("click", () => {
    const isRaw = toggle.ariaPressed === "false";
    toggle.ariaPressed = String(isRaw);
    fill(body, isRaw ? asWritten(text) : blocksOf(text));
  });
  return h("div", {}, body, h("div", { class: "row small-actions" }, copyButton("Copy", text), toggle));
}

export function growingReply() {
  const element = h("div", { class: "reply" });
  let [text, timer, pause] = ["", null, SHORTEST_PAUSE_MS];

  function draw() {
    const [began, shown] = [performance.now(), [...element.childNodes]];
    // A block that hasn't changed is kept, and so is what the reader has selected in it.
    setChildren(
      element,
      blocksOf(text).map((block, at) => (shown[at]?.isEqualNode(block) ? shown[at] : block)),
    );
    // All of it is parsed each time, so a long reply is drawn less often.
    [timer, pause] = [null, Math.max(SHORTEST_PAUSE_MS, 10 * (performance.now() - began))];
  }

  function add(more) {
    text += more;
    timer ??= setTimeout(draw, pause);
  }

  return { element, add };
}
