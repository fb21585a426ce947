"""Writes a run's events, and its subagents', to the sample's transcript, messages and usage."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from inspect_ai.event import CompactionEvent, InfoEvent, ModelEvent
from inspect_ai.model import (
    ChatCompletionChoice,
    ChatMessage,
    ChatMessageSystem,
    GenerateConfig,
    ModelOutput,
    StopReason,
)
from inspect_ai.solver import TaskState
from inspect_ai.util import current_span_id

from iris.eval import _conversion as convert
from iris.eval._inspect_internals import add_event, add_usage
from iris.eval._tool_calls import LoggedCall
from iris.harness import RunReader
from iris_domain.errors import IrisError
from iris_domain.interactions import Approve, InteractionKind, PendingInteraction
from iris_domain.journal import events
from iris_domain.messages import Message, ToolCall
from iris_domain.model.reply import FinishReason, Usage
from iris_domain.model.request import ModelRequest
from iris_domain.ports.store import Store

_SOURCE = "iris"
_STOP_REASONS: dict[FinishReason, StopReason] = {
    FinishReason.STOP: "stop",
    FinishReason.LENGTH: "max_tokens",
    FinishReason.CONTENT_FILTER: "content_filter",
}


@dataclass
class _Run:
    span: str | None
    messages: list[ChatMessage] = field(default_factory=list)
    model: str = ""
    requests: int = 0
    last_event_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    converted: dict[Message, ChatMessage] = field(default_factory=dict)
    """So that a message has one id in all the requests that carry it."""

    def add_message(self, message: ChatMessage) -> None:
        # Inspect's list raises at the message limit, and what has happened must be logged all the same.
        list.append(self.messages, message)


class SampleTranscript:
    def __init__(self, state: TaskState, run_id: str, store: Store) -> None:
        self._store = store
        self._runs = {run_id: _Run(current_span_id(), state.messages)}
        self._proposed: dict[str, ToolCall] = {}
        self._calls: dict[str, LoggedCall] = {}
        self._approvals: dict[str, PendingInteraction] = {}

    async def add(self, event: events.Event) -> None:
        if (run := self._runs.get(event.run_id)) is None:
            return
        match event:
            case events.ConfigurationApplied():
                model = event.configuration.agent_config.model
                run.model = f"{model.provider}/{model.name}"
            case events.ModelReplied() | events.ModelFailed():
                run.model = event.model or run.model
                await self._add_step(run, event)
            case events.OutputRejected() | events.ReminderAdded() | events.EndingNoted():
                run.add_message(await self._converted(run, event.message))
            case events.ToolClaimed():
                self._call(run, event.call_id, event.at)
            case events.ToolFinished():
                await self._add_result(run, event)
            case events.ToolFeedback():
                self._calls[event.call_id].add_feedback(event.texts)
            case events.SubagentStarted():
                span = self._call(run, event.call_id, event.at).delegate(event.selector, event.at)
                self._runs[event.child_run_id] = _Run(span)
            # A subagent's request is repeated on its parent.
            case events.InteractionRequested(interaction=asked) if not asked.subagent_run_id:
                if asked.kind is InteractionKind.PERMISSION:
                    self._approvals[asked.call_id] = asked
            case events.InteractionResolved() if event.call_id in self._approvals:
                self._call(run, event.call_id, event.at).decide(
                    self._approvals.pop(event.call_id).prompt,
                    event.response.actor or _SOURCE,
                    is_approved=isinstance(event.response, Approve),
                )
            case events.ContextTrimmed() | events.ContextCompacted():
                _add_compaction(run, event)
            case events.CompactionFailed():
                _spend(run, event.usage)
                _add_info(run, event)
            case events.RunFinished():
                _add_info(run, event)
        run.last_event_at = event.at

    def close(self) -> None:
        """A store that fails leaves calls with no result."""
        for call in reversed(self._calls.values()):
            call.abandon(datetime.now(UTC))

    def _call(self, run: _Run, call_id: str, at: datetime) -> LoggedCall:
        if call_id not in self._calls:
            self._calls[call_id] = LoggedCall(convert.tool_call(self._proposed[call_id]), run.span, at)
        return self._calls[call_id]

    async def _add_result(self, run: _Run, event: events.ToolFinished) -> None:
        message = run.converted[event.message] = await convert.tool_message(event.message, self._store)
        self._call(run, event.message.call_id, event.at).finish(message, event.at)
        run.add_message(message)
        _spend(run, event.usage or Usage())

    async def _add_step(self, run: _Run, event: events.ModelReplied | events.ModelFailed) -> None:
        request = await self._request(run, event.run_id)
        output = ModelOutput(model=run.model, usage=convert.model_usage(event.usage))
        if isinstance(event, events.ModelReplied):
            self._proposed |= {call.call_id: call for call in event.message.tool_calls}
            reply = run.converted[event.message] = convert.assistant_message(event.message, run.model)
            run.add_message(reply)
            reason = _STOP_REASONS[event.finish_reason]
            reason = "tool_calls" if reply.tool_calls and reason == "stop" else reason
            output.choices = [ChatCompletionChoice(message=reply, stop_reason=reason)]
            output.completion = reply.text
        else:
            output.error = f"{event.error.code}: {event.error.message}"
        system: list[ChatMessage] = [ChatMessageSystem(content=request.system)] if request.system else []
        add_event(
            ModelEvent(
                model=run.model,
                input=system + [await self._converted(run, message) for message in request.messages],
                tools=[convert.tool_info(tool) for tool in request.tools],
                tool_choice=convert.tool_choice(request),
                config=GenerateConfig(
                    temperature=request.temperature, top_p=request.top_p, max_tokens=request.max_tokens
                ),
                output=output,
                error=output.error,
                span_id=run.span,
                timestamp=run.last_event_at,
                completed=event.at,
                working_time=(event.at - run.last_event_at).total_seconds(),
            )
        )
        _spend(run, event.usage)

    async def _request(self, run: _Run, run_id: str) -> ModelRequest:
        """As it was sent, or empty if the store can't say: the reply is still worth logging."""
        run.requests += 1
        with suppress(IrisError):
            if request := (await RunReader(self._store).explain(run_id, run.requests - 1)).request:
                return request
        return ModelRequest(provider="", model="", messages=())

    async def _converted(self, run: _Run, message: Message) -> ChatMessage:
        if message not in run.converted:
            run.converted[message] = await convert.chat_message(message, self._store, run.model)
        return run.converted[message]


def _spend(run: _Run, usage: Usage) -> None:
    if usage.total_tokens:
        add_usage(run.model, convert.model_usage(usage))


def _add_compaction(run: _Run, event: events.ContextTrimmed | events.ContextCompacted) -> None:
    if isinstance(event, events.ContextCompacted):
        _spend(run, event.usage)
    add_event(
        CompactionEvent(
            type="summary" if isinstance(event, events.ContextCompacted) else "edit",
            tokens_before=event.tokens_before,
            tokens_after=event.tokens_after,
            source=_SOURCE,
            span_id=run.span,
            timestamp=event.at,
        )
    )


def _add_info(run: _Run, event: events.Event) -> None:
    data = event.model_dump(mode="json", exclude_none=True)
    add_event(InfoEvent(source=_SOURCE, data=data, span_id=run.span, timestamp=event.at))
