// Everything that waits for a person, across conversations.
// A new card goes last and an answered one keeps its place, so that none slides under the pointer.

import { elicitationCard } from "./chat/elicitation.js";
import { interactionCard } from "./chat/interaction.js";
import { outcomeOf } from "./chat/outcome.js";
import { recoveryCard } from "./chat/recovery.js";
import { get, path } from "./net/api.js";
import { inTurn } from "./net/turns.js";
import { MOST_APPROVALS, onOverview, overview, refreshOverview } from "./overview.js";
import { fill, h } from "./parts/dom.js";
import { dateAndTime } from "./parts/format.js";
import { announce } from "./parts/notices.js";
import { viewFrame } from "./parts/view.js";
import { to } from "./routes.js";

const SOON_MS = 500;

export function inboxView(_route, signal) {
  const frame = viewFrame("Needs attention");
  const list = h("ul", { class: "stack wide" });
  const more = h(
    "p",
    { class: "muted" },
    `These are the newest ${MOST_APPROVALS}. Others follow as you answer.`,
  );
  const empty = h(
    "div",
    { class: "empty", hidden: true },
    h("h2", {}, "Nothing needs you"),
    h("p", {}, "Approvals, questions and runs that a crash left behind appear here."),
  );
  const entries = new Map();
  frame.body.append(list, more, empty);

  function draw() {
    const waiting = new Map(everythingWaiting().map((item) => [item.key, item]));
    for (const [key, item] of waiting) {
      if (entries.has(key)) continue;
      entries.set(key, entry(item, signal));
      list.append(entries.get(key).element);
    }
    for (const [key, shown] of entries) if (!waiting.has(key)) shown.close();
    more.hidden = overview.approvals.length < MOST_APPROVALS;
    empty.hidden = waiting.size > 0;
  }

  more.hidden = true;
  onOverview(draw, signal);
  refreshOverview();
  return frame;
}

function everythingWaiting() {
  const approvals = overview.approvals.flatMap(({ run, pending_interactions: pending }) =>
    pending.map((asked) => ({
      key: asked.interaction_id,
      run,
      card: (onDone) => interactionCard(run.run_id, asked, onDone),
      outcome: async () => (await outcomeOf(run.run_id, asked))?.words,
    })),
  );
  const elicitations = overview.elicitations.map((asked) => ({
    key: asked.elicitation_id,
    run: { ...asked, updated_at: asked.at },
    card: (onDone) => elicitationCard(asked, onDone),
    outcome: async () => "It is no longer open.",
  }));
  const abandoned = overview.abandoned.map((run) => ({
    key: `${run.run_id} ${run.updated_at}`,
    run,
    card: (onDone) => recoveryCard(run.run_id, onDone),
    outcome: async () => "Someone else has taken it up.",
  }));
  return [...approvals, ...elicitations, ...abandoned].sort(
    (one, other) => Date.parse(one.run.updated_at) - Date.parse(other.run.updated_at),
  );
}

function entry({ run, card: makeCard, outcome }, signal) {
  const title = h("bdi", {}, "Conversation");
  const link = h("a", { href: to.conversation(run.session_id) }, title);
  const when = h("small", { class: "muted" }, dateAndTime(run.updated_at));
  const said = h("p", { class: "outcome plain-text", tabindex: -1 });
  const card = makeCard(({ words, isTaken }) => {
    settle(words, isTaken);
    said.focus({ preventScroll: true });
    announce(words);
    refreshOverview();
    // A run often asks again at once.
    setTimeout(refreshOverview, SOON_MS);
  });
  let isClosing = false;

  function settle(words, isTaken = true) {
    if (!said.isConnected) {
      card.style.height = `${card.getBoundingClientRect().height}px`;
      card.className = "card settled stack";
      card.ariaLabel = "Dealt with";
      card.querySelectorAll(".problem").forEach((line) => line.remove());
      const controls = card.querySelector(".controls");
      if (controls) controls.replaceWith(said);
      else card.append(said);
    }
    fill(said, words).classList.toggle("bad", !isTaken);
  }

  async function close() {
    if (isClosing || said.isConnected) return;
    isClosing = true;
    const gone = (error) => error.status === 404 && "Its conversation was deleted.";
    const words = await outcome().catch(gone);
    if (words && !said.isConnected) settle(words);
    isClosing = false;
  }

  inTurn(() => get(path`sessions/${run.session_id}`, null, signal)).then(
    (session) => session.title && fill(title, session.title),
    () => {},
  );
  return {
    element: h("li", { class: "stack tight" }, h("p", { class: "row heading" }, link, when), card),
    close,
  };
}
