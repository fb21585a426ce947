// What can be done with a whole conversation.

import { path, request } from "../net/api.js";
import { refreshOverview } from "../overview.js";
import { actionButton, attempt, problemLine } from "../parts/actions.js";
import { saveFile } from "../parts/blobs.js";
import { openDialog } from "../parts/dialog.js";
import { h } from "../parts/dom.js";
import { to } from "../routes.js";
import { confirmDeletion } from "./deletion.js";

/** `conversation` has `title()` and `unfinished()`, which gives the turns that have not ended. */
export function conversationActions(sessionId, conversation, problem) {
  const button = (label, onclick) => h("button", { type: "button", class: "quiet", onclick }, label);
  const download = async () =>
    saveFile(await request(path`sessions/${sessionId}/export`), `${conversation.title()}.json`);
  const leave = () => location.replace(to.newConversation);
  return h(
    "div",
    { class: "row", hidden: true },
    button("Rename", () => askForTitle(sessionId, conversation.title())),
    actionButton("Export", { class: "quiet" }, problem, download),
    button("Delete", () => confirmDeletion(sessionId, conversation.unfinished(), leave)),
  );
}

function askForTitle(sessionId, title) {
  const problem = problemLine();
  const field = h("input", { type: "text", value: title, maxlength: 200, autofocus: true });

  async function rename() {
    const headers = { "Content-Type": "application/json" };
    const body = JSON.stringify({ title: field.value });
    await request(path`sessions/${sessionId}`, { method: "PATCH", headers, body });
    dialog.close();
    refreshOverview();
  }

  function onsubmit(event) {
    event.preventDefault();
    attempt(problem, rename);
  }

  const dialog = openDialog(
    "Rename this conversation",
    h(
      "form",
      { class: "stack", onsubmit },
      h("label", { class: "field" }, "Title", field),
      problem,
      h(
        "div",
        { class: "row end" },
        h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"),
        h("button", { type: "submit", class: "primary" }, "Save"),
      ),
    ),
  );
  field.select();
}
