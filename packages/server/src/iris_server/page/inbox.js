// Everything that waits for a person, across conversations.

import { elicitationCard } from "./chat/elicitation.js";
import { interactionCard } from "./chat/interaction.js";
import { recoveryCard } from "./chat/recovery.js";
import { MOST_APPROVALS, onOverview, overview, refreshOverview } from "./overview.js";
import { h, keepInStep } from "./parts/dom.js";
import { dateAndTime } from "./parts/format.js";
import { viewFrame } from "./parts/view.js";
import { to } from "./routes.js";

const SOON_MS = 500;

export function inboxView(_route, signal) {
  const frame = viewFrame("Needs attention");
  const approvals = group("Waiting for you");
  const elicitations = group("Asked by MCP servers");
  const abandoned = group("Left by a crash");
  const more = h(
    "p",
    { class: "muted" },
    `These are the newest ${MOST_APPROVALS}. Others follow as you answer.`,
  );
  const empty = h(
    "div",
    { class: "empty" },
    h("h2", {}, "Nothing needs you"),
    h("p", {}, "Approvals, questions and runs that a crash left behind appear here."),
  );
  frame.body.append(empty, approvals, more, elicitations, abandoned);

  function afterwards() {
    frame.focus();
    refreshOverview();
    // A run often asks again at once.
    setTimeout(refreshOverview, SOON_MS);
  }

  function draw() {
    keepInStep(
      approvals.lastChild,
      // A new one goes last, or it could slide under a pointer that is about to approve another.
      overview.approvals.toSorted(
        (one, other) => Date.parse(one.run.updated_at) - Date.parse(other.run.updated_at),
      ),
      (result) => result.pending_interaction.interaction_id,
      ({ run, pending_interaction }) =>
        entry(run, interactionCard(run.run_id, pending_interaction, afterwards)),
    );
    keepInStep(
      elicitations.lastChild,
      overview.elicitations,
      (asked) => asked.elicitation_id,
      (asked) => entry({ ...asked, updated_at: asked.at }, elicitationCard(asked, afterwards)),
    );
    keepInStep(
      abandoned.lastChild,
      overview.abandoned,
      (run) => run.run_id,
      (run) => entry(run, recoveryCard(run.run_id, afterwards)),
    );
    approvals.hidden = !overview.approvals.length;
    elicitations.hidden = !overview.elicitations.length;
    abandoned.hidden = !overview.abandoned.length;
    more.hidden = overview.approvals.length < MOST_APPROVALS;
    empty.hidden = !(overview.isLoaded && approvals.hidden && elicitations.hidden && abandoned.hidden);
  }

  draw();
  onOverview(draw, signal);
  refreshOverview();
  return frame;
}

function group(title) {
  return h("section", { class: "stack" }, h("h2", {}, title), h("ul", { class: "stack wide" }));
}

function entry(run, card) {
  const title = overview.sessions.find((session) => session.session_id === run.session_id)?.title;
  const link = h("a", { href: to.conversation(run.session_id) }, h("bdi", {}, title || run.session_id));
  const when = h("small", { class: "muted" }, dateAndTime(run.updated_at));
  return h("li", { class: "stack tight" }, h("p", { class: "row spread" }, link, when), card);
}
