// The chat view.

import { get, isPassing, path } from "../net/api.js";
import { onOverview, overview, refreshOverview } from "../overview.js";
import { actionButton, problemLine } from "../parts/actions.js";
import { fill, h } from "../parts/dom.js";
import { oneLine, tokensIn, usageOf } from "../parts/format.js";
import { announce } from "../parts/notices.js";
import { unsettleAll } from "../parts/steady.js";
import { viewFrame } from "../parts/view.js";
import { to } from "../routes.js";
import { STILL_BUSY, composer } from "./composer.js";
import { conversationActions } from "./menu.js";
import { outgoingFor } from "./outgoing.js";
import { Transcript } from "./transcript.js";

const NEAR_THE_END_PX = 40;
const [TRIES_AFTER_A_STOP, PAUSE_MS] = [20, 250];

export function conversationView({ id }, signal) {
  return id ? existingConversation(id, signal) : newConversation(signal);
}

function newConversation(signal) {
  const frame = viewFrame("New conversation");
  const outgoing = outgoingFor(undefined);
  const writing = composer(outgoing, {
    signal,
    dropZone: frame.element,
    onSent({ session_id: sessionId }) {
      location.hash = to.conversation(sessionId);
      refreshOverview();
    },
  });
  frame.body.append(
    h(
      "div",
      { class: "empty" },
      h("img", { src: "page/icon.svg", alt: "", width: 44, height: 44 }),
      h("h2", {}, "What shall we work on?"),
      h(
        "p",
        {},
        "You'll see each tool call as it happens, and can open any step to read what the model was sent.",
      ),
    ),
  );
  frame.element.append(writing.element);
  return { element: frame.element, focus: focusOf(frame, writing) };
}

function existingConversation(sessionId, signal) {
  const frame = viewFrame("Conversation");
  const scroll = keepAtTheEnd(frame, signal);
  const [problem, earlierProblem] = [problemLine(), problemLine()];
  const preface = h("p", { class: "note centred" }, "Loading…");
  const transcript = new Transcript(sessionId, { signal, onAnswered, onSent, onChange, onFailure });
  const writing = composer(outgoingFor(sessionId), {
    signal,
    dropZone: frame.element,
    onSent,
    onStop,
    deliver,
  });
  const focus = focusOf(frame, writing);
  const earlier = actionButton(
    "Show earlier messages",
    { class: "centred", hidden: true },
    earlierProblem,
    async () => {
      const first = transcript.turns[0].element;
      const top = first.getBoundingClientRect().top;
      await transcript.loadEarlier();
      draw();
      frame.scroller.scrollTop += first.getBoundingClientRect().top - top;
      if (earlier.hidden) frame.focus();
    },
  );
  const [total, actionProblem] = [h("p", { class: "note centred" }), problemLine()];
  let [title, wasStopped, counted] = ["", false, null];
  const conversation = {
    title: () => title,
    unfinished: () => transcript.turns.filter((turn) => !turn.hasEnded),
  };
  const actions = conversationActions(sessionId, conversation, actionProblem);
  frame.actions.append(actions);
  frame.body.append(preface, earlier, earlierProblem, transcript.element, total, problem, actionProblem);
  frame.element.append(writing.element);

  function draw() {
    const { turns, parentRunId, hasEarlier, unfinished } = transcript;
    frame.setTitle(title || (!hasEarlier && oneLine(turns[0]?.input ?? "", 80)) || "Conversation");
    for (const turn of turns) turn.setLast(turn === turns.at(-1));
    if (!parentRunId)
      fill(
        preface,
        !turns.length && "No runs are here. It was deleted, or is a fork that hasn't gone on yet.",
      );
    else if (!preface.firstElementChild) {
      fill(
        preface,
        "This is a subagent's work. ",
        h("a", { href: to.run(parentRunId) }, "Open its parent's run"),
      );
    }
    earlier.hidden = !hasEarlier;
    actions.hidden = !turns.length || Boolean(parentRunId);
    writing.element.hidden = Boolean(parentRunId);
    writing.setBusy(Boolean(unfinished), Boolean(unfinished?.question));
  }

  async function onStop() {
    wasStopped = true;
    await transcript.unfinished?.stop();
  }

  async function deliver(post, typed, attachments) {
    const turn = transcript.unfinished;
    if (turn?.question && !attachments.length && !wasStopped) return turn.answer(typed);
    try {
      for (let tries = 1; ; tries++) {
        try {
          return await post();
        } catch (error) {
          // A run that was told to stop takes a moment to end.
          if (error.status === 409 && wasStopped && tries < TRIES_AFTER_A_STOP) {
            await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
          } else throw error.status === 409 && transcript.unfinished ? new Error(STILL_BUSY) : error;
        }
      }
    } finally {
      wasStopped = false;
    }
  }

  async function describe() {
    const { turns, unfinished } = transcript;
    if (!turns.length) return fill(total);
    const listed = overview.sessions.find((session) => session.session_id === sessionId);
    title = (listed ?? (await get(path`sessions/${sessionId}`, null, signal))).title;
    if (turns.length < 2 || unfinished || counted === turns.at(-1)) return;
    const { usage } = await get(path`sessions/${sessionId}/usage`, null, signal);
    counted = turns.at(-1);
    fill(total, tokensIn(usage) > 0 && `This conversation: ${usageOf(usage)}`);
  }

  async function refresh() {
    try {
      await transcript.refresh();
      if (signal.aborted) return;
      problem.textContent = "";
      transcript.unfinished?.setAbandoned(
        overview.abandoned.some((run) => run.run_id === transcript.unfinished.runId),
      );
      draw();
      await describe();
      if (!signal.aborted) draw();
    } catch (error) {
      onFailure(error);
    }
  }

  function onFailure(error) {
    // A lost connection has its own notice.
    if (error.name !== "AbortError" && !(isPassing(error) && error.status === 0))
      problem.textContent = error.message;
  }

  function onSent() {
    focus();
    scroll.toTheEnd();
    refresh();
    refreshOverview();
  }

  function onAnswered() {
    focus();
    refreshOverview();
  }

  function onChange(turn, news) {
    if (!turn.element.isConnected) return;
    draw();
    // One that waits is not the run that was stopped.
    if (turn.state === "waiting") wasStopped = false;
    if (!news) return;
    announce(news);
    refreshOverview();
  }

  onOverview(refresh, signal);
  refresh();
  return { element: frame.element, focus };
}

/** On a touch screen, focusing the composer would cover half of the page with a keyboard. */
function focusOf(frame, writing) {
  return () => (matchMedia("(pointer: coarse)").matches || writing.element.hidden ? frame : writing).focus();
}

/** Follows what is added, unless the reader has scrolled up. */
function keepAtTheEnd({ scroller, body }, signal) {
  let [isFollowing, lastTop] = [true, 0];
  function toTheEnd() {
    isFollowing = true;
    const before = scroller.scrollTop;
    scroller.scrollTop = scroller.scrollHeight;
    if (scroller.scrollTop !== before) unsettleAll();
    lastTop = scroller.scrollTop;
  }
  scroller.addEventListener("scroll", () => {
    const isNear = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_THE_END_PX;
    isFollowing = isNear || (isFollowing && scroller.scrollTop >= lastTop);
    lastTop = scroller.scrollTop;
  });
  // What has just been opened stays where it is.
  body.addEventListener(
    "click",
    (event) => (isFollowing &&= !event.target.closest("details:not([open]), .small-actions")),
  );
  const observer = new ResizeObserver(() => isFollowing && toTheEnd());
  observer.observe(body);
  observer.observe(scroller);
  signal.addEventListener("abort", () => observer.disconnect());
  return { toTheEnd };
}
