"""What one run's events add up to."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Self

from iris_domain.errors import ModelErrorCode
from iris_domain.interactions import Approve, PendingInteraction, Response
from iris_domain.journal.events import (
    ActivationCause,
    ActivationPaused,
    ActivationStarted,
    CancelRequested,
    CompactionFailed,
    ContextCompacted,
    ContextTrimmed,
    EndingNoted,
    Event,
    InputSteered,
    InteractionRequested,
    InteractionResolved,
    ModelFailed,
    ModelReplied,
    OutputRejected,
    ReminderAdded,
    RunFinished,
    RunQueued,
    RunStarted,
    RunWaiting,
    SubagentReturned,
    SubagentStarted,
    ToolClaimed,
    ToolFeedback,
    ToolFinished,
)
from iris_domain.messages import Artifact, ToolCall, ToolMessage
from iris_domain.model.reply import NO_USAGE, Usage
from iris_domain.runs import Run, RunError, RunPhase, RunResult, StopReason, UnknownOutcomePolicy
from iris_domain.values import compact_json


@dataclass
class OpenCall:
    """A call that has no result yet."""

    call: ToolCall
    """With the arguments that it runs with."""
    is_edited: bool = False
    is_asked_ahead: bool = False
    """It was put to a person while earlier calls had yet to run."""
    claim: ToolClaimed | None = None
    retry_granted: bool = False
    """Recovery chose to run it again, and that now waits on an approval."""
    asked: PendingInteraction | None = None
    response: Response | None = None
    child: SubagentStarted | None = None
    child_usage: Usage = NO_USAGE
    child_steps: int = 0
    """These two are the part of the child's that this run has counted."""


@dataclass
class RunState:
    """One run. It can be folded from its own events, without the rest of the conversation."""

    started: RunStarted
    updated_at: datetime
    activation_id: str = ""
    on_unknown: UnknownOutcomePolicy = UnknownOutcomePolicy.STOP
    """As the latest activation was told."""
    steps: int = 0
    steps_repeated: int = 0
    """Those that were made again with a repair or another model. They count against no limit."""
    subagent_steps: int = 0
    fallback: int = 0
    """Which of its models is asked. Each activation begins with its own."""
    fallbacks_tried: int = 0
    """Since the latest reply."""
    usage: Usage = NO_USAGE
    reply: ModelReplied | None = None
    answered: bool = False
    """The latest message is a reply with no calls."""
    has_called: bool = False
    output_rejected: bool = False
    reminders: set[str] = field(default_factory=set)
    failure: RunError | None = None
    overflow: ModelFailed | None = None
    """The provider found the latest request too long."""
    is_shorter: bool = False
    """The history has been trimmed since."""
    compaction_failure: RunError | None = None
    open_calls: dict[str, OpenCall] = field(default_factory=dict)
    awaiting_hooks: dict[str, tuple[ToolCall, ToolMessage]] = field(default_factory=dict)
    pending: dict[str, PendingInteraction] = field(default_factory=dict)
    """By id, in the order of their calls."""
    is_held_up: bool = False
    """Nothing can go on until the first of those is answered."""
    phase: RunPhase = RunPhase.ACTIVE
    recoveries: int = 0
    """Since the latest reply or result."""
    responses: dict[str, Response] = field(default_factory=dict)
    cancellation: CancelRequested | None = None
    artifacts: list[Artifact] = field(default_factory=list)
    partial_text: str = ""
    finished: RunFinished | None = None

    @classmethod
    def of(cls, event: RunQueued | RunStarted) -> Self:
        has_called = bool(event.retry and event.retry.has_called)
        if isinstance(event, RunQueued):
            return cls(event.as_started(), event.at, has_called=has_called, phase=RunPhase.QUEUED)
        return cls(event, event.at, has_called=has_called)

    @property
    def run_id(self) -> str:
        return self.started.run_id

    @property
    def has_begun(self) -> bool:
        return bool(self.activation_id)

    @property
    def unknown_calls(self) -> list[ToolCall]:
        """Claimed, with no result, and not safe to run again."""
        return [
            entry.call
            for entry in self.open_calls.values()
            if entry.claim and not (entry.claim.repeatable or entry.retry_granted)
        ]

    def pending_for(self, call_id: str) -> list[PendingInteraction]:
        return [asked for asked in self.pending.values() if asked.call_id == call_id]

    def apply(self, event: Event) -> None:
        # A request to cancel is appended without an index row, which must still agree with the fold.
        self.updated_at = self.updated_at if isinstance(event, CancelRequested) else event.at
        match event:
            case ModelReplied():
                calls = event.message.tool_calls
                self.steps, self.usage = event.step + 1, self.usage + event.usage
                self.reply, self.answered = event, not calls
                self.overflow, self.recoveries, self.fallbacks_tried = None, 0, 0
                self.has_called = self.has_called or bool(calls)
                self.open_calls = {call.call_id: OpenCall(call) for call in calls}
            case ToolClaimed() if event.call_id in self.open_calls:
                claimed = self.open_calls[event.call_id]
                claimed.claim, claimed.retry_granted = event, False
                if not claimed.child:
                    self._stop_waiting_for(event.call_id)
            case ToolFinished():
                closed, self.recoveries = self.open_calls.pop(event.message.call_id, None), 0
                self._stop_waiting_for(event.message.call_id)
                if closed and event.awaits_hooks:
                    self.awaiting_hooks[closed.call.call_id] = (closed.call, event.message)
                self.usage = self.usage + event.usage if event.usage else self.usage
                self.artifacts += [event.artifact] if event.artifact else []
            case SubagentStarted() if event.call_id in self.open_calls:
                self.open_calls[event.call_id].child = event
            case SubagentReturned():
                self.usage += event.usage
                self.subagent_steps += event.steps
                if entry := self.open_calls.get(event.call_id):
                    entry.child_usage += event.usage
                    entry.child_steps += event.steps
            case ToolFeedback():
                self.awaiting_hooks.pop(event.call_id, None)
            case ActivationStarted():
                self.activation_id, self.phase = event.activation_id, RunPhase.ACTIVE
                self.fallback = self.fallbacks_tried = 0
                self.recoveries += event.cause is ActivationCause.RECOVER
                self.on_unknown = event.on_unknown or UnknownOutcomePolicy.STOP
            case ActivationPaused():
                self.phase = RunPhase.QUEUED
            case ModelFailed():
                self.steps, self.usage = event.step + 1, self.usage + event.usage
                too_long = event.error.code == ModelErrorCode.CONTEXT_OVERFLOW
                self.overflow, self.is_shorter = event if event.retried and too_long else None, False
                self.failure = None if event.retried else event.error
                # A model could write calls that are refused for ever.
                self.steps_repeated += (
                    event.retried and not too_long and event.error.code != ModelErrorCode.INVALID_CALL
                )
                if event.fallback is not None:
                    self.fallback, self.fallbacks_tried = event.fallback, self.fallbacks_tried + 1
            case ContextTrimmed():
                self.is_shorter = True
            case ContextCompacted():
                self.is_shorter, self.compaction_failure = True, None
                self.usage += event.usage
            case CompactionFailed():
                self.compaction_failure, self.usage = event.error, self.usage + event.usage
            case OutputRejected():
                self.answered, self.output_rejected = False, True
            case InteractionRequested(interaction=asked):
                self.pending[asked.interaction_id] = asked
                self.phase, self.is_held_up = RunPhase.WAITING, True
                if entry := self.open_calls.get(asked.call_id):
                    entry.retry_granted = entry.claim is not None
                    entry.is_asked_ahead = asked.call_id != next(iter(self.open_calls))
            case RunWaiting():
                self.pending = {key: self.pending[key] for key in event.interaction_ids}
                self.phase, self.is_held_up = RunPhase.WAITING, True
            case InteractionResolved():
                self._resolve(event)
            case ReminderAdded():
                self.answered = self.output_rejected = False
                self.reminders.add(event.source)
            case InputSteered():
                self.answered = self.output_rejected = False
            case CancelRequested():
                self.cancellation = self.cancellation or event
            case EndingNoted():
                self.partial_text = event.partial_text
            case RunFinished():
                self.finished, self.phase = event, RunPhase.TERMINAL
                self.pending, self.is_held_up = {}, False

    def _resolve(self, event: InteractionResolved) -> None:
        # Calls keep their order, so only an answer for the first lets anything go on.
        if event.interaction_id == next(iter(self.pending), None):
            self.is_held_up = False
            self.phase = RunPhase.QUEUED if self.phase is RunPhase.WAITING else self.phase
        asked, response = self.pending.pop(event.interaction_id, None), event.response
        self.responses[event.interaction_id] = response
        if entry := self.open_calls.get(event.call_id):
            entry.asked, entry.response = asked, response
            edited = response.arguments if isinstance(response, Approve) else None
            if asked and not entry.child and edited not in (None, asked.arguments):
                entry.call = entry.call.model_copy(update={"arguments": compact_json(edited)})
                entry.is_edited = True

    def _stop_waiting_for(self, call_id: str) -> None:
        for asked in self.pending_for(call_id):
            del self.pending[asked.interaction_id]

    def summary(self) -> Run:
        return Run(
            run_id=self.run_id,
            session_id=self.started.session_id,
            agent_id=self.started.agent_id,
            parent_run_id=self.started.parent_run_id,
            retry_of=self.started.retry.run_id if self.started.retry else None,
            model=self.started.model,
            owner=self.started.owner,
            output_type=self.started.output_type.name if self.started.output_type else None,
            memory_namespace=self.started.memory_namespace,
            scope=self.started.scope,
            phase=self.phase,
            stop_reason=self.finished.stop_reason if self.finished else None,
            metadata=self.started.metadata,
            created_at=(self.started.queued or self.started).at,
            updated_at=self.updated_at,
            finished_at=self.finished.at if self.finished else None,
            model_steps=self.steps,
            usage=self.usage,
        )

    def result(self) -> RunResult:
        run, message = self.summary(), self.reply.message if self.reply else None
        pending = tuple(self.pending.values()) if self.phase is RunPhase.WAITING else ()
        return RunResult(
            run=run,
            text=message.text if message and run.stop_reason is StopReason.COMPLETED else "",
            partial_text=self.partial_text,
            assistant_message=message,
            pending_interaction=pending[0] if pending else None,
            pending_interactions=pending,
            error=self.finished.error if self.finished else None,
            output=self.finished.output if self.finished else None,
            artifacts=tuple(self.artifacts),
        )
