"""A Messages reply, whole or streamed, as a `ModelReply`."""

from dataclasses import dataclass, field

from iris_domain.model.endpoint import ModelEndpoint
from iris_domain.model.reply import ModelReply, ProposedCall, ReasoningDelta, TextDelta, Usage
from iris_domain.ports.model import DeltaSink
from iris_wire.endings import finish_reason
from iris_wire.failures import interrupted, invalid_reply, reported_error
from iris_wire.fields import JsonObject, as_arguments, as_count, as_object, as_objects, as_text, keep_state
from iris_wire.reader import ReplyReader

# The fields that come in pieces.
_GROWING = ("text", "thinking", "signature", "partial_json")


@dataclass
class _Block:
    start: JsonObject
    pieces: dict[str, list[str]] = field(default_factory=dict)

    def whole(self) -> JsonObject:
        return self.start | {name: "".join(pieces) for name, pieces in self.pieces.items()}


class MessagesReader(ReplyReader):
    def __init__(self, endpoint: ModelEndpoint, on_delta: DeltaSink | None, max_tokens: int | None) -> None:
        super().__init__(endpoint, on_delta, max_tokens)
        self._blocks: dict[int, _Block] = {}
        self._stop_reason = ""
        self._usage: JsonObject = {}

    def read_event(self, event: JsonObject) -> None:
        index = as_count(event.get("index"))
        match event.get("type"):
            case "message_start":
                self._count(as_object(event.get("message")))
            case "content_block_start":
                self._open(index, as_object(event.get("content_block")))
            case "content_block_delta" if index in self._blocks:
                self._grow(self._blocks[index], as_object(event.get("delta")))
            case "content_block_delta":
                raise invalid_reply(self.endpoint, "it goes on with a block that it never began")
            case "message_delta":
                self._count(event)
                self._stop_reason = self._stop_reason or as_text(
                    as_object(event.get("delta")).get("stop_reason")
                )
            case "message_stop":
                self.closed = True
            case _ if event.get("error"):
                raise reported_error(self.endpoint, event["error"])

    def read_whole(self, body: JsonObject) -> None:
        if body.get("error"):
            raise reported_error(self.endpoint, body["error"])
        if not isinstance(body.get("content"), list):
            raise invalid_reply(self.endpoint, "it has no `content`, so it is not a message")
        for index, block in enumerate(as_objects(body["content"])):
            self._open(index, block)
        self._count(body)
        self._stop_reason = as_text(body.get("stop_reason")) or "end_turn"

    @property
    def finished(self) -> bool:
        return bool(self._stop_reason)

    def reply(self) -> ModelReply:
        if not self._stop_reason:
            raise interrupted(self.endpoint)
        blocks = [block.whole() for block in self._blocks.values()]
        outline = list(map(_in_outline, blocks))
        is_usual = all(block.get("type") == "tool_use" for block in blocks[1:]) and all(
            block.get("type") in ("text", "tool_use") for block in blocks[:1]
        )
        return ModelReply(
            text="".join(as_text(block.get("text")) for block in blocks if block.get("type") == "text"),
            tool_calls=tuple(_call(block) for block in blocks if block.get("type") == "tool_use"),
            finish_reason=finish_reason(self.endpoint, self._stop_reason),
            usage=_usage(self._usage) if self._usage else None,
            provider_state=None if is_usual else keep_state(self.endpoint.origin, {"blocks": outline}),
        )

    def _open(self, index: int, start: JsonObject) -> None:
        self._blocks[index] = _Block(start)
        self._count_content(len(str({name: start[name] for name in start.keys() - _GROWING})))
        self._grow(self._blocks[index], start)

    def _grow(self, block: _Block, delta: JsonObject) -> None:
        for name in _GROWING:
            if piece := as_text(delta.get(name)):
                block.pieces.setdefault(name, []).append(piece)
                if name == "thinking":
                    self._show(ReasoningDelta, piece)
                elif name == "text" == block.start.get("type"):
                    self._show(TextDelta, piece)
                else:
                    self._count_content(len(piece))

    def _count(self, message: JsonObject) -> None:
        """Later counts are totals, and leave out what hasn't changed."""
        self._usage |= {
            name: count for name, count in as_object(message.get("usage")).items() if as_count(count)
        }


def _in_outline(block: JsonObject) -> JsonObject:
    """Text and calls are in the message itself, where they are masked."""
    if block.get("type") == "text":
        return {"type": "text", "length": len(as_text(block.get("text")))}
    return {"type": "tool_use"} if block.get("type") == "tool_use" else block


def _call(block: JsonObject) -> ProposedCall:
    arguments = as_text(block.get("partial_json")) or as_arguments(block.get("input")) or "{}"
    return ProposedCall(id=as_text(block.get("id")), name=as_text(block.get("name")), arguments=arguments)


def _usage(usage: JsonObject) -> Usage:
    """Anthropic's `input_tokens` are only those that the cache had no part in."""
    read, written = (usage.get(f"cache_{what}_input_tokens", 0) for what in ("read", "creation"))
    return Usage(
        input_tokens=usage.get("input_tokens", 0) + read + written,
        output_tokens=usage.get("output_tokens", 0),
        cached_tokens=read,
        cache_write_tokens=written,
    )
