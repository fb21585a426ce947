// Buttons that do something, and the line that says why it failed.

import { h } from "./dom.js";

const COPIED_MS = 2000;

export function problemLine() {
  return h("p", { class: "problem", role: "alert" });
}

/** Actions that share a `problem` line run one at a time. They are never disabled, which would drop the focus. */
export async function attempt(problem, action) {
  if (problem.dataset.busy) return;
  problem.dataset.busy = "true";
  problem.textContent = "";
  try {
    await action();
  } catch (error) {
    if (error.name !== "AbortError") problem.textContent = error.message;
  } finally {
    delete problem.dataset.busy;
  }
}

export function actionButton(label, attributes, problem, action) {
  // The second half of a double click could land on whatever has taken this button's place.
  const onclick = (event) => event.detail > 1 || attempt(problem, action);
  return h("button", { type: "button", ...attributes, onclick }, label);
}

export function copyButton(label, text) {
  const button = h("button", { type: "button", class: "quiet copy" }, label);
  button.addEventListener("click", async () => {
    button.textContent = (await copied(text)) ? "Copied" : "The browser refused";
    setTimeout(() => (button.textContent = label), COPIED_MS);
  });
  return button;
}

async function copied(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // Plain HTTP has no `navigator.clipboard`.
    const supply = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", supply);
    const isDone = document.execCommand("copy");
    document.removeEventListener("copy", supply);
    return isDone;
  }
}
