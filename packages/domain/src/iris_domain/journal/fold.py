"""What a journal's events add up to. The state depends on the events and on nothing else."""

from dataclasses import dataclass, field

from iris_domain.errors import ModelErrorCode
from iris_domain.goals import REPORT_NOTE, Goal, GoalReport
from iris_domain.interactions import Approve, Grant
from iris_domain.journal.base import MessageEvent
from iris_domain.journal.events import (
    ContextCompacted,
    ContextTrimmed,
    Event,
    GoalChanged,
    GrantsWithdrawn,
    HistoryCopied,
    HistoryImported,
    InputSteered,
    InteractionResolved,
    ModelFailed,
    ModelReplied,
    OverviewEntered,
    RunFinished,
    RunQueued,
    RunStarted,
    ToolFeedback,
    ToolFinished,
)
from iris_domain.journal.requests import WHOLE_HISTORY
from iris_domain.journal.run_state import RunState
from iris_domain.journal.window import Window
from iris_domain.messages import AssistantMessage, Message, TextBlock, ToolMessage
from iris_domain.runs import RunError


@dataclass
class Conversation:
    """It keeps only what the next request may need, so its size doesn't grow with its age."""

    version: int = 0
    last_event_id: str = ""
    window: Window = WHOLE_HISTORY
    messages: list[Message] = field(default_factory=list)
    """From `window.start` on."""
    pinned: list[Message] = field(default_factory=list)
    summary: str = ""
    earlier: list[Message] | None = None
    """The messages before the window, for a reader that begins with an empty list here."""
    can_read_back: bool = False
    """Requests leave out something that is stored."""
    measured: tuple[int, int] | None = None
    """The latest request's tokens, as estimated and as the provider reported them."""
    run: RunState | None = None
    """The latest run. No earlier one is unfinished."""
    queued: dict[str, RunQueued] = field(default_factory=dict)
    """The runs that have not begun, in their order."""
    task_positions: list[int] = field(default_factory=list)
    """Where that run's input is in the history, and then each input that steered it."""
    notes: dict[str, str] = field(default_factory=dict)
    wire_ids: set[str] = field(default_factory=set)
    """Those in the window."""
    grants: list[Grant] = field(default_factory=list)
    memory_namespace: str | None = None
    owner: str | None = None
    ancestors: tuple[str, ...] = ()
    overview: OverviewEntered | None = None
    is_overview_due: bool = True
    """At the first input, and after a compaction."""
    goal: Goal | None = None

    @property
    def end(self) -> int:
        return self.window.start + len(self.messages)

    def message_at(self, index: int) -> Message:
        """One that is in the window, or pinned."""
        if index >= self.window.start:
            return self.messages[index - self.window.start]
        return self.pinned[self.window.pinned.index(index)]

    def apply(self, event: Event) -> None:
        self.version, self.last_event_id = event.sequence, event.event_id
        if isinstance(event, RunQueued | RunStarted | HistoryCopied | HistoryImported):
            self.memory_namespace = event.memory_namespace or self.memory_namespace
            self.owner = event.owner or self.owner
        if self.queued.pop(event.run_id, None) and isinstance(event, RunFinished):
            return
        match event:
            case RunQueued():
                self.queued[event.run_id] = event
            case ModelReplied():
                self.wire_ids.update(call.wire_id for call in event.message.tool_calls)
                self.measured = (event.request.estimate, event.input_tokens or event.usage.input_tokens)
            case ToolFinished():
                self.notes.update(event.notes or {})
                self.can_read_back |= event.message.whole_result is not None
            case RunStarted():
                # A retry has the same task, unless a summary has taken its place meanwhile.
                earlier = self.task_positions if event.retry else []
                task = [at for at in earlier if at >= self.window.start or at in self.window.pinned]
                self.run, self.task_positions = RunState.of(event), [*task, self.end]
            case InputSteered():
                self.task_positions.append(self.end)
            case ToolFeedback() if event.texts:
                self.messages = [with_feedback(message, event) for message in self.messages]
            case InteractionResolved(response=Approve(always=True)) if self.run:
                # A child's tool is not the parent's, whatever its name.
                if (asked := self.run.pending.get(event.interaction_id)) and asked.subagent_run_id is None:
                    grant = Grant(
                        agent_id=self.run.started.agent_id,
                        workspace=asked.workspace,
                        tool_name=event.tool_name,
                        subject=asked.subject,
                    )
                    self.grants = list(dict.fromkeys([*self.grants, grant]))
            case GrantsWithdrawn():
                self.grants = [grant for grant in self.grants if grant not in event.grants]
            case RunFinished(error=RunError(code=ModelErrorCode.CONTEXT_OVERFLOW)):
                # If that figure is what stops each request, no request would ever correct it.
                self.measured = None
            case ContextTrimmed():
                self.window, self.can_read_back = event.window, True
            case ContextCompacted():
                self._move(event.window, event.summary)
            case HistoryCopied():
                self.messages, self.notes = list(event.messages), dict(event.notes)
                self.ancestors, self.measured = event.ancestors, event.measured
                self._move(event.window, event.summary)
            case HistoryImported():
                self.messages = list(event.messages)
                self._move(WHOLE_HISTORY, "")
        self._apply_long_term(event)
        if isinstance(event, MessageEvent):
            self.messages.append(event.message)
        if self.run and event.run_id == self.run.run_id:
            self.run.apply(event)

    def _apply_long_term(self, event: Event) -> None:
        goal = self.goal
        match event:
            case ModelReplied() | ModelFailed():
                self.is_overview_due = False
            case ContextCompacted():
                self.is_overview_due = True
            case OverviewEntered():
                self.overview, self.is_overview_due = event, False
            case GoalChanged():
                self.goal = event.goal
            case RunStarted() if goal and event.goal_id == goal.goal_id:
                self.goal = goal.model_copy(update={"rounds": goal.rounds + 1})
            case ToolFinished(notes=dict(notes)) if goal and REPORT_NOTE in notes:
                self.goal = goal.after_report(GoalReport.model_validate_json(notes[REPORT_NOTE]))
            case RunFinished() if goal and self.run and self.run.started.goal_id == goal.goal_id:
                self.goal = goal.after_round(event.stop_reason, event.error)

    def _move(self, window: Window, summary: str) -> None:
        leaving = window.start - self.window.start
        self.pinned = [self.message_at(index) for index in window.pinned]
        if self.earlier is not None:
            self.earlier += self.messages[:leaving]
        self.window, self.summary, self.messages = window, summary, self.messages[leaving:]
        replies = (message for message in self.messages if isinstance(message, AssistantMessage))
        self.wire_ids = {call.wire_id for reply in replies for call in reply.tool_calls}
        self.can_read_back = window != WHOLE_HISTORY or any(
            isinstance(message, ToolMessage) and message.whole_result for message in self.messages
        )


def with_feedback(message: Message, event: ToolFeedback) -> Message:
    if not isinstance(message, ToolMessage) or message.call_id != event.call_id:
        return message
    return message.model_copy(
        update={"content": (*message.content, *(TextBlock(text=t) for t in event.texts))}
    )
