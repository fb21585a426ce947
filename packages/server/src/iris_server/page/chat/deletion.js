// Deleting a conversation: asking first, and saying afterwards what remains of it.

import { path, requestJson } from "../net/api.js";
import { refreshOverview } from "../overview.js";
import { actionButton, problemLine } from "../parts/actions.js";
import { openDialog } from "../parts/dialog.js";
import { h } from "../parts/dom.js";
import { count } from "../parts/format.js";
import { to } from "../routes.js";

/** `unfinished` has the turns that must be stopped first. */
export function confirmDeletion(sessionId, unfinished, onDeleted) {
  const problem = problemLine();
  const dialog = openDialog("Delete this conversation?", [
    unfinished.length > 0 && h("p", {}, "The agent hasn't finished here, and will be stopped."),
    h("p", {}, "Its messages, runs, uploads and artifacts are erased for good."),
    h(
      "p",
      { class: "muted" },
      "Other files in the workspace stay. So do its forks, and what was remembered from it.",
    ),
    problem,
    h(
      "div",
      { class: "row end" },
      h("button", { type: "button", autofocus: true, onclick: () => dialog.close() }, "Keep it"),
      actionButton(
        unfinished.length ? "Stop and delete" : "Delete for good",
        { class: "danger" },
        problem,
        async () => {
          // The last first, or a worker would begin it when the one before it ends.
          for (const turn of unfinished.toReversed()) await turn.stop();
          const deletion = await requestJson(path`sessions/${sessionId}`, { method: "DELETE" });
          dialog.close();
          onDeleted();
          refreshOverview();
          showWhatRemains(deletion);
        },
      ),
    ),
  ]);
}

function showWhatRemains(deletion) {
  const { runs, remaining_forks: forks, remaining_memory_items: items } = deletion;
  const listed = (title, entries) =>
    entries.length > 0 &&
    h(
      "div",
      {},
      h("p", {}, title),
      h(
        "ul",
        { class: "bullets" },
        entries.map((one) => h("li", {}, one)),
      ),
    );
  const close = () => dialog.close();
  const dialog = openDialog("Conversation deleted", [
    h(
      "p",
      {},
      `It had ${count(runs, "run")}.`,
      !forks.length && !items.length && " No fork or memory item comes from it.",
    ),
    listed(
      "These forks keep their own copy of some of it:",
      forks.map((id) => h("a", { href: to.conversation(id), onclick: close }, id)),
    ),
    listed(
      "These memory items cite it:",
      items.map((id) => h("code", {}, id)),
    ),
    listed(
      "These revisions were learned from it:",
      deletion.remaining_revisions.map((id) => h("code", {}, id)),
    ),
    h(
      "div",
      { class: "row end" },
      h("button", { type: "button", class: "primary", autofocus: true, onclick: close }, "Close"),
    ),
  ]);
  dialog.addEventListener("close", () => document.querySelector("main textarea")?.focus());
}
