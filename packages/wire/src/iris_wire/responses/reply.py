"""A Responses reply, whole or streamed, as a `ModelReply`."""

from iris_domain.model.endpoint import ModelEndpoint
from iris_domain.model.reply import FinishReason, ModelReply, ProposedCall, ReasoningDelta, TextDelta
from iris_domain.ports.model import DeltaSink
from iris_wire.failures import interrupted, invalid_reply, reported_error
from iris_wire.fields import JsonObject, as_arguments, as_object, as_objects, as_text, keep_state
from iris_wire.reader import ReplyReader, openai_usage
from iris_wire.responses.outline import MESSAGE_SEPARATOR, message_text, outline_of

_TEXT_EVENTS = ("response.output_text.delta", "response.refusal.delta")
_REASONING_EVENTS = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")
_FINISH_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class ResponsesReader(ReplyReader):
    def __init__(self, endpoint: ModelEndpoint, on_delta: DeltaSink | None, max_tokens: int | None) -> None:
        super().__init__(endpoint, on_delta, max_tokens)
        self._response: JsonObject | None = None
        self._done_items: list[JsonObject] = []
        self._streamed: list[str] = []
        self._separator = ""

    def read_event(self, event: JsonObject) -> None:
        kind = as_text(event.get("type"))
        if kind in _TEXT_EVENTS and (text := as_text(event.get("delta"))):
            self._streamed.append(self._separator + text)
            self._separator = ""
            self._show(TextDelta, self._streamed[-1])
        elif kind in _REASONING_EVENTS:
            self._show(ReasoningDelta, as_text(event.get("delta")))
        elif kind.endswith(".delta"):
            self._count_content(len(as_text(event.get("delta"))))
        elif kind == "response.output_item.added":
            self._count_content(1)
            if self._streamed and as_object(event.get("item")).get("type") == "message":
                self._separator = MESSAGE_SEPARATOR
        elif kind == "response.output_item.done":
            self._done_items.append(item := as_object(event.get("item")))
            self._count_content(len(str(item)))
        elif kind in _FINISH_EVENTS:
            response = as_object(event.get("response"))
            named = {} if kind == "response.completed" else {"status": kind.removeprefix("response.")}
            self._finish(response | named)
        elif kind == "error" or event.get("error"):
            raise reported_error(self.endpoint, event.get("error") or event)

    def read_whole(self, body: JsonObject) -> None:
        if not body.get("error") and not body.get("status") and not isinstance(body.get("output"), list):
            raise invalid_reply(self.endpoint, "it has no `output`, so it is not a response")
        self._finish(body)

    @property
    def finished(self) -> bool:
        return self._response is not None

    def reply(self) -> ModelReply:
        if self._response is None:
            raise interrupted(self.endpoint)
        items = self._items(self._response)
        outline, counts = outline_of(items), as_object(self._response.get("usage"))
        usage = openai_usage(self.endpoint, counts, "input", "output") if counts else None
        reason = _finish_reason(self._response, items)
        # llama-server says `completed` even when the limit stopped it.
        if reason is FinishReason.STOP and usage and usage.output_tokens == self._max_tokens:
            reason = FinishReason.LENGTH
        return ModelReply(
            text=_text(items) or "".join(self._streamed),
            tool_calls=tuple(_call(item) for item in items if item.get("type") == "function_call"),
            finish_reason=reason,
            usage=usage,
            provider_state=keep_state(self.endpoint.origin, {"outline": outline}) if outline else None,
        )

    def _finish(self, response: JsonObject) -> None:
        status = response.get("status")
        if status == "failed" or response.get("error"):
            raise reported_error(self.endpoint, response.get("error") or "the response failed")
        if status not in ("completed", "incomplete", None):
            raise interrupted(self.endpoint, f"its status is {status}")
        self._response, self.closed = response, True
        if not self._streamed:
            self._show(TextDelta, _text(self._items(response)))

    def _items(self, response: JsonObject) -> list[JsonObject]:
        """Some servers leave the items out of the last event; others send them only there."""
        final = as_objects(response.get("output"))
        return final if len(final) > len(self._done_items) else self._done_items


def _text(items: list[JsonObject]) -> str:
    texts = (message_text(item) for item in items if item.get("type") == "message")
    return MESSAGE_SEPARATOR.join(filter(None, texts))


def _call(item: JsonObject) -> ProposedCall:
    arguments = as_arguments(item.get("arguments")) or "{}"
    return ProposedCall(id=as_text(item.get("call_id")), name=as_text(item.get("name")), arguments=arguments)


def _finish_reason(response: JsonObject, items: list[JsonObject]) -> FinishReason:
    if response.get("status") == "incomplete":
        filtered = as_object(response.get("incomplete_details")).get("reason") == "content_filter"
        return FinishReason.CONTENT_FILTER if filtered else FinishReason.LENGTH
    refused = any(part.get("type") == "refusal" for item in items for part in as_objects(item.get("content")))
    return FinishReason.CONTENT_FILTER if refused else FinishReason.STOP
