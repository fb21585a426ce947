"""A Chat Completions reply, whole or streamed, as a `ModelReply`."""

from iris_domain.model.endpoint import ModelEndpoint
from iris_domain.model.reply import FinishReason, ModelReply, ReasoningDelta, TextDelta, Usage
from iris_domain.ports.model import DeltaSink
from iris_wire.chat.calls import CallAssembler
from iris_wire.chat.reasoning import ReasoningCollector
from iris_wire.endings import finish_reason
from iris_wire.failures import interrupted, invalid_reply, reported_error
from iris_wire.fields import JsonObject, as_object, as_objects, as_text, is_object_text, keep_state
from iris_wire.reader import ReplyReader, openai_usage


class ChatReader(ReplyReader):
    def __init__(self, endpoint: ModelEndpoint, on_delta: DeltaSink | None, max_tokens: int | None) -> None:
        super().__init__(endpoint, on_delta, max_tokens)
        self._text: list[str] = []
        self._calls = CallAssembler()
        self._reasoning = ReasoningCollector()
        self._finish = self._native_finish = ""
        self._refused = False
        self._usage: Usage | None = None

    def read_event(self, event: JsonObject) -> None:
        choice = self._first_choice(event)
        self._read_message(as_object(choice.get("delta")), whole=False)

    def read_whole(self, body: JsonObject) -> None:
        choice = self._first_choice(body)
        if not isinstance(body.get("choices"), list):
            raise invalid_reply(self.endpoint, "it has no `choices`, so it is not a chat completion")
        self._read_message(as_object(choice.get("message")), whole=True)
        self._finish = self._finish or "stop"

    @property
    def finished(self) -> bool:
        return bool(self._finish)

    def reply(self) -> ModelReply:
        calls = self._calls.proposed()
        # Some hosts end a whole stream with `[DONE]`, and give no reason.
        if not (self._finish or (self.closed and all(is_object_text(call.arguments) for call in calls))):
            raise interrupted(self.endpoint)
        reason = finish_reason(self.endpoint, self._finish or "stop", self._native_finish)
        state = {"message": self._reasoning.fields(), "calls": self._calls.opaque_fields()}
        return ModelReply(
            text="".join(self._text),
            tool_calls=calls,
            finish_reason=FinishReason.CONTENT_FILTER
            if self._refused and reason is FinishReason.STOP
            else reason,
            usage=self._usage,
            provider_state=keep_state(self.endpoint.origin, state) if any(state.values()) else None,
        )

    def _first_choice(self, body: JsonObject) -> JsonObject:
        choice = next((c for c in as_objects(body.get("choices")) if not c.get("index")), {})
        groq = as_object(body.get("x_groq"))
        if error := body.get("error") or choice.get("error") or groq.get("error"):
            raise reported_error(self.endpoint, error)
        if usage := as_object(body.get("usage") or groq.get("usage")):
            self._usage = openai_usage(self.endpoint, usage, "prompt", "completion")
        # The first reason holds: a later `stop` must not hide a `length`.
        self._finish = self._finish or as_text(choice.get("finish_reason"))
        fields = choice | as_object(choice.get("provider_specific_fields"))
        self._native_finish = self._native_finish or as_text(fields.get("native_finish_reason"))
        return choice

    def _read_message(self, message: JsonObject, *, whole: bool) -> None:
        self._show(ReasoningDelta, self._reasoning.add(message, whole=whole))
        content, refusal = message.get("content"), as_text(message.get("refusal"))
        # Mistral's reasoning is a part of the content.
        for thought in (one for part in as_objects(content) for one in as_objects(part.get("thinking"))):
            self._show(ReasoningDelta, as_text(thought.get("text")))
        parts = [as_text(part.get("text")) for part in as_objects(content) if part.get("type") == "text"]
        text = "".join([as_text(content), *parts, refusal])
        self._refused |= bool(refusal)
        if text:
            self._text.append(text)
            self._show(TextDelta, text)
        if unshown := message.get("reasoning_details") or message.get("thinking_blocks"):
            self._count_content(len(str(unshown)))
        for fragment in as_objects(message.get("tool_calls")):
            self._count_content(self._calls.add(fragment, whole=whole))
