// What a run changed in the workspace, and taking that back.

import { get, path, post } from "../net/api.js";
import { actionButton, problemLine } from "../parts/actions.js";
import { openDialog } from "../parts/dialog.js";
import { disclosure, fill, h } from "../parts/dom.js";
import { count } from "../parts/format.js";
import { diffBlock, literal } from "../parts/literal.js";
import { runFrame } from "./frame.js";

const MOST_OPEN = 10;

export function changesView({ id }, signal) {
  return runFrame(id, "Changes", signal, async (run) => {
    const { files, withheld } = await get(path`runs/${id}/diff`, null, signal);
    const [problem, done] = [problemLine(), h("div", { class: "stack tight", role: "status" })];
    const button = (label, verb) =>
      actionButton(`${label}…`, {}, problem, () => confirm(id, label, verb, done));
    return [
      h(
        "div",
        { class: "row spread" },
        h("h2", {}, files.length ? count(files.length, "change") : "This run changed no file."),
        files.length > 0 &&
          run.stop_reason &&
          h("div", { class: "row" }, button("Undo", "undo"), button("Redo", "redo")),
      ),
      problem,
      done,
      withheldNote(withheld),
      files.length > 0 &&
        h(
          "div",
          { class: "boxes" },
          files.map((file, at) => fileBox(file, at < MOST_OPEN)),
        ),
    ];
  });
}

function fileBox({ path: name, change, patch, notes, is_unsure: isUnsure }, open) {
  const summary = [
    h("code", {}, literal(name)),
    h("span", { class: "gist" }, change),
    isUnsure && h("span", { class: "tag warn" }, "may be another's"),
  ];
  const content = () => [
    notes.map((note) => h("p", { class: "muted" }, note)),
    patch && diffBlock(patch.trimEnd()),
  ];
  return disclosure(summary, content, { class: "box", open });
}

async function confirm(id, label, verb, done) {
  const act = (isDry) => post(path`runs/${id}/${verb}`, { dry_run: isDry });
  const [plan, problem] = [await act(true), problemLine()];
  const hasWork = plan.restored.length + plan.removed.length > 0;

  async function proceed() {
    fill(done, reportOf(await act(false), "Restored:", "Removed:"));
    dialog.close();
  }

  const dialog = openDialog(hasWork ? `${label} this run's changes?` : `There is nothing to ${verb}`, [
    reportOf(plan, "These will be restored:", "These will be removed:"),
    problem,
    h(
      "div",
      { class: "row end" },
      h("button", { type: "button", autofocus: true, onclick: () => dialog.close() }, "Close"),
      hasWork && actionButton(label, { class: "danger" }, problem, proceed),
    ),
  ]);
}

function reportOf({ restored, removed, left_alone: left, withheld }, restoredTitle, removedTitle) {
  const listed = (title, lines) =>
    lines.length > 0 &&
    h(
      "div",
      {},
      h("p", {}, title),
      h(
        "ul",
        { class: "bullets" },
        lines.map((line) => h("li", {}, literal(line))),
      ),
    );
  return [
    listed(restoredTitle, restored),
    listed(removedTitle, removed),
    listed(
      "Left alone:",
      left.map((one) => `${one.path}: ${one.reason}`),
    ),
    withheldNote(withheld),
  ];
}

function withheldNote(withheld) {
  return (
    withheld > 0 &&
    h("p", { class: "muted" }, `Withheld, as they may be another run's: ${count(withheld, "change")}.`)
  );
}
