"""A run's events as AG-UI's. Ids derive from the run, so what the client has already is not sent again."""

from collections.abc import Iterator, Sequence

from ag_ui import core as ui

from iris import harness
from iris_hosting.progress import Fragment
from iris_hosting.replies import ShownText
from iris_hosting.turns import new_id


class Translator:
    def __init__(self, run_id: str, messages: Sequence[ui.Message]) -> None:
        self._run_id = run_id
        self._replies = {one.id: one for one in messages if isinstance(one, ui.AssistantMessage)}
        self._calls = {call.id for reply in self._replies.values() for call in reply.tool_calls or ()}
        self._results = {one.tool_call_id for one in messages if isinstance(one, ui.ToolMessage)}
        self._open_text: str | None = None
        self._open_reasoning: str | None = None
        self._begin(0)

    def take(self, item: harness.Event | Fragment) -> Iterator[ui.BaseEvent]:
        match item:
            case harness.TextDelta():
                yield from self._text(self._shown.add(item.text))
            case harness.ReasoningDelta():
                yield from self._reasoning(item.text)
            case harness.ModelRetrying():
                self._shown.retry()
            case harness.ModelFailed():
                yield from self.close()
                self._begin(item.step + 1)
            case harness.ModelReplied():
                yield from self._replied(item)
            case harness.ToolFinished(message=result) if result.call_id not in self._results:
                yield ui.ToolCallResultEvent(
                    message_id=f"{result.call_id}:result",
                    tool_call_id=result.call_id,
                    content=result.text,
                    role="tool",
                )

    def close(self) -> Iterator[ui.BaseEvent]:
        if self._open_reasoning:
            yield ui.ReasoningMessageEndEvent(message_id=self._open_reasoning)
            yield ui.ReasoningEndEvent(message_id=self._open_reasoning)
        if self._open_text:
            yield ui.TextMessageEndEvent(message_id=self._open_text)
        self._open_text = self._open_reasoning = None

    def _begin(self, step: int) -> None:
        self._step, self._earlier_tries = step, 0
        while self._id(self._earlier_tries + 1) in self._replies:
            self._earlier_tries += 1
        known = self._replies.get(self._id(self._earlier_tries))
        self._shown = ShownText(known.content or "" if known else "")

    def _id(self, attempt: int) -> str:
        return f"{self._run_id}:{self._step}" + (f":{attempt}" if attempt else "")

    @property
    def _message_id(self) -> str:
        return self._id(self._earlier_tries + self._shown.restarts)

    def _text(self, text: str) -> Iterator[ui.BaseEvent]:
        if text:
            if self._open_text != self._message_id:
                yield from self.close()
                self._open_text = self._message_id
                yield ui.TextMessageStartEvent(message_id=self._message_id, role="assistant")
            yield ui.TextMessageContentEvent(message_id=self._message_id, delta=text)

    def _reasoning(self, text: str) -> Iterator[ui.BaseEvent]:
        if self._open_reasoning is None:
            yield from self.close()
            self._open_reasoning = new_id("reasoning")
            yield ui.ReasoningStartEvent(message_id=self._open_reasoning)
            yield ui.ReasoningMessageStartEvent(message_id=self._open_reasoning)
        yield ui.ReasoningMessageContentEvent(message_id=self._open_reasoning, delta=text)

    def _replied(self, event: harness.ModelReplied) -> Iterator[ui.BaseEvent]:
        yield from self._text(self._shown.finish(event.message.text))
        yield from self.close()
        for call in (call for call in event.message.tool_calls if call.call_id not in self._calls):
            yield ui.ToolCallStartEvent(
                tool_call_id=call.call_id, tool_call_name=call.name, parent_message_id=self._message_id
            )
            yield ui.ToolCallArgsEvent(tool_call_id=call.call_id, delta=call.arguments or "{}")
            yield ui.ToolCallEndEvent(tool_call_id=call.call_id)
        self._begin(event.step + 1)
