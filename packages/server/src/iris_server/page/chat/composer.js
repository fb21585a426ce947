// Where a message is written.

import { onOverview } from "../overview.js";
import { actionButton, problemLine } from "../parts/actions.js";
import { h, keyed, setChildren } from "../parts/dom.js";
import { fileSize } from "../parts/format.js";
import { icon } from "../parts/icons.js";
import { literal } from "../parts/literal.js";
import { microphoneButton } from "./microphone.js";

// Safari ends a composition before the key that ends it, and marks that key only with this code.
const COMPOSING = 229;
export const STILL_BUSY =
  "Not sent, as the agent hasn't finished. Wait for it, answer it or stop it, and send again.";

/** `deliver` is as `Outgoing.send` takes it. A file may be dropped anywhere on `dropZone`. */
export function composer(outgoing, { signal, dropZone, onSent, onStop, deliver = (post) => post() }) {
  const [problem, stopProblem] = [problemLine(), problemLine()];
  const field = h("textarea", {
    rows: 1,
    "aria-label": "Message",
    placeholder: "Write a message",
    dir: "auto",
  });
  const attached = h("ul", { class: "row attached", "aria-label": "Attachments" });
  const picker = h("input", { type: "file", multiple: true, hidden: true });
  const stop = actionButton([icon("stop"), "Stop"], { hidden: true }, stopProblem, onStop);
  const submit = h("button", { type: "submit", class: "primary" }, icon("send"), h("span", {}, "Send"));
  const cancel = h(
    "button",
    { type: "button", hidden: true, onclick: () => outgoing.cancel() },
    "Cancel sending",
  );
  const chipsOf = keyed((attachment) => attachment, chip);
  const send = () => outgoing.send(deliver);
  const box = h(
    "form",
    { class: "composer", "aria-label": "Send a message" },
    attached,
    field,
    h(
      "div",
      { class: "row" },
      h("button", { type: "button", class: "quiet", onclick: () => picker.click() }, icon("clip"), "Attach"),
      microphoneButton(outgoing, signal),
      h("small", { class: "hint" }, "Enter sends. Shift+Enter breaks the line."),
      stop,
      cancel,
      submit,
    ),
    picker,
  );

  function draw() {
    if (field.value !== outgoing.text) field.value = outgoing.text;
    if (problem.textContent !== outgoing.problem) problem.textContent = outgoing.problem;
    const { attachments, stage } = outgoing;
    setChildren(attached, chipsOf(attachments));
    for (const [at, { file, status }] of attachments.entries()) {
      const [, detail, remove] = attached.children[at].children;
      detail.textContent = status || fileSize(file.size);
      remove.hidden = stage === "posting";
    }
    if (document.activeElement === cancel && stage !== "uploading") field.focus();
    cancel.hidden = stage !== "uploading" || !attachments.length;
    submit.lastChild.textContent = stage ? "Sending…" : "Send";
    fit();
  }

  function fit() {
    field.style.height = "auto";
    if (field.value && field.isConnected) field.style.height = `${field.scrollHeight}px`;
  }

  function chip(attachment) {
    const { file } = attachment;
    function onclick() {
      outgoing.remove(attachment);
      field.focus();
    }
    const remove = h(
      "button",
      { type: "button", class: "quiet", "aria-label": `Remove ${file.name}`, onclick },
      icon("cross"),
    );
    return h("li", {}, h("span", {}, literal(file.name)), h("small", { class: "muted" }), remove);
  }

  function attach(files, event) {
    if (!files.length) return;
    event?.preventDefault();
    outgoing.attach([...files]);
  }

  field.addEventListener("input", () => {
    outgoing.text = field.value;
    fit();
  });
  field.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === COMPOSING) return;
    event.preventDefault();
    if (!event.repeat) send();
  });
  // An office program copies a picture of the text along with the text.
  field.addEventListener("paste", (event) => {
    if (!event.clipboardData.types.includes("text/plain")) attach(event.clipboardData.files, event);
  });
  dropZone.addEventListener(
    "drop",
    (event) => box.checkVisibility() && attach(event.dataTransfer.files, event),
  );
  box.addEventListener("submit", (event) => {
    event.preventDefault();
    send();
  });
  picker.addEventListener("change", () => {
    attach(picker.files);
    picker.value = "";
  });
  outgoing.addEventListener("change", draw, { signal });
  outgoing.addEventListener("sent", (event) => onSent(event.detail), { signal });
  // The server answers again, so that it couldn't be reached is old news.
  onOverview(() => (stopProblem.textContent = ""), signal);
  draw();
  requestAnimationFrame(fit);

  return {
    element: h("div", { class: "dock" }, problem, stopProblem, box),
    focus: () => field.focus(),
    setBusy(isBusy, isAsking) {
      field.placeholder = isAsking ? "Write your answer" : "Write a message";
      if (!isBusy && document.activeElement === stop) field.focus();
      if (!isBusy && outgoing.problem === STILL_BUSY) outgoing.report("");
      stop.hidden = !isBusy;
    },
  };
}
