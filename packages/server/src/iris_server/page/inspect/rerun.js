// A run done again with today's configuration, beside what it did then; and the run as a test case.

import { path, post, request } from "../net/api.js";
import { abilities } from "../overview.js";
import { actionButton, problemLine } from "../parts/actions.js";
import { saveFile } from "../parts/blobs.js";
import { fill, h } from "../parts/dom.js";
import { count, usageOf } from "../parts/format.js";
import { literal, textBlock } from "../parts/literal.js";
import { runFrame } from "./frame.js";

const VERDICTS = {
  same: ["good", "The same calls were made."],
  diverged: ["warn", "It diverged."],
  failed: ["bad", "It came to no answer."],
  skipped: ["warn", "It reached the limit on its cost."],
};

export function rerunView({ id }, signal) {
  return runFrame(id, "Rerun and test", signal, async () => {
    const { reruns } = await abilities();
    const [problem, caseProblem] = [problemLine(), problemLine()];
    const [verdict, sides] = [h("p", { role: "status" }), h("div", { class: "sides" })];

    async function rerun() {
      fill(sides);
      fill(verdict, "Asking the model…");
      const report = await post(path`runs/${id}/rerun`, {}, signal).finally(() => fill(verdict));
      const [tone, words] = VERDICTS[report.verdict];
      const { difference } = report;
      fill(verdict, h("strong", { class: tone }, words), " ", difference?.reason);
      fill(
        sides,
        side("Then", report.before, difference?.before),
        side("Today", report.after, difference?.after),
      );
    }

    async function download() {
      const response = await request(path`runs/${id}/case`, { signal });
      await saveFile(
        response,
        response.headers.get("content-type") === "application/zip" ? "case.zip" : "case.yaml",
      );
    }

    const offer = (words, button, line) =>
      h("div", { class: "stack tight" }, h("p", {}, words), h("div", {}, button), line);
    return [
      offer(
        "A test case is a short YAML file that iris test checks. Read it before you commit it.",
        actionButton("Download as a test case", {}, caseProblem, download),
        caseProblem,
      ),
      reruns &&
        offer(
          "A rerun asks the model again, which costs money. Its calls get the recorded results, so no tool runs.",
          actionButton("Rerun with today's configuration", { class: "primary" }, problem, rerun),
          problem,
        ),
      verdict,
      sides,
    ];
  });
}

function side(title, { calls, text, error, steps, usage }, differing) {
  const written = (call) =>
    `${call.subagent ? `[${call.subagent}] ` : ""}${call.tool} ${JSON.stringify(call.arguments)}`;
  const item = (call) =>
    h(
      "li",
      {},
      h("code", {}, literal(written(call))),
      call.fate !== "ran" && [" ", h("span", { class: "tag" }, call.fate.replace("_", " "))],
    );
  return h(
    "section",
    { class: "card stack", "aria-label": title },
    h(
      "div",
      {},
      h("h2", {}, title),
      h("small", { class: "muted" }, `${count(steps, "step")} · ${usageOf(usage)}`),
    ),
    differing && [
      h("h3", { class: "label warn" }, "The first call that differs"),
      textBlock(written(differing)),
    ],
    h("h3", { class: "label" }, count(calls.length, "call")),
    calls.length > 0 && h("ol", { class: "bullets" }, calls.map(item)),
    h("h3", { class: "label" }, "Answer"),
    text ? textBlock(text) : h("p", { class: error ? "problem" : "muted" }, error?.message ?? "None."),
  );
}
