"""Anthropic's Messages: what it refuses in any request, and a scripted reply as it would send it."""

import json
import re
from collections.abc import Iterator

from iris.testing.server.content import image_problem
from iris.testing.server.history import InvalidHistoryError, check_items
from iris.testing.server.http_reply import HttpReply
from iris.testing.server.rendering import fresh_id, words
from iris_domain.model.reply import FinishReason, ModelReply, Usage
from iris_wire.fields import JsonObject, as_count, as_object, as_objects, as_text, parse_object

_STOP_REASONS = {FinishReason.LENGTH: "max_tokens", FinishReason.CONTENT_FILTER: "refusal"}
_MOST_MARKS = 4


def blocks_of(content: object) -> list[JsonObject]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else as_objects(content)


def check_messages_history(body: JsonObject) -> None:
    messages = as_objects(body.get("messages"))
    if not as_count(body.get("max_tokens")):
        raise InvalidHistoryError("max_tokens: Field required")
    if messages and (messages[0].get("role"), messages[-1].get("role")) != ("user", "user"):
        raise InvalidHistoryError("The conversation must begin and end with a user message.")
    marked = [*as_objects(body.get("tools")), *blocks_of(body.get("system")), body]
    for message in messages:
        if not (blocks := blocks_of(message.get("content"))):
            raise InvalidHistoryError("All messages must have non-empty content.")
        marked += blocks
        for block in blocks:
            _check_block(block)
    if sum("cache_control" in one for one in marked) > _MOST_MARKS:
        raise InvalidHistoryError(f"A maximum of {_MOST_MARKS} blocks with cache_control may be provided.")
    check_items(list(_as_items(messages)))


def _check_block(block: JsonObject) -> None:
    source = as_object(block.get("source"))
    if block.get("type") == "text" and not as_text(block.get("text")).strip():
        raise InvalidHistoryError("Text content blocks must contain non-whitespace text.")
    if block.get("type") == "tool_use" and not re.fullmatch(r"[\w-]+", as_text(block.get("id")), re.ASCII):
        raise InvalidHistoryError("tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'")
    if source.get("type") == "base64" and (
        problem := image_problem(f"data:{source.get('media_type')};base64,{source.get('data')}")
    ):
        raise InvalidHistoryError(problem)
    for inner in as_objects(block.get("content")):
        if "cache_control" in inner:
            raise InvalidHistoryError("cache_control may not be specified within `tool_result.content`.")
        _check_block(inner)


def _as_items(messages: list[JsonObject]) -> Iterator[JsonObject]:
    for message in messages:
        for block in blocks_of(message.get("content")):
            if block.get("type") == "tool_use":
                yield {
                    "type": "function_call",
                    "call_id": block.get("id"),
                    "arguments": json.dumps(block.get("input")),
                }
            elif block.get("type") == "tool_result":
                yield {"type": "function_call_output", "call_id": block.get("tool_use_id")}
            else:
                yield {"type": "message", "role": message.get("role"), "content": [block]}


def render_messages(reply: ModelReply, request: JsonObject, extras: JsonObject) -> HttpReply:
    """`extras` may have `thinking`, a block to begin with."""
    content = [extras["thinking"]] if extras else []
    content += [{"type": "text", "text": reply.text}] if reply.text else []
    content += [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": parse_object(call.arguments) or {}}
        for call in reply.tool_calls
    ]
    usage = reply.usage or Usage()
    message = {
        "id": fresh_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": request.get("model"),
        "content": content,
        "stop_reason": _STOP_REASONS.get(reply.finish_reason, "tool_use" if reply.tool_calls else "end_turn"),
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens,
            "cache_read_input_tokens": usage.cached_tokens,
            "cache_creation_input_tokens": usage.cache_write_tokens,
            "output_tokens": usage.output_tokens,
        },
    }
    return HttpReply(events=[*_events(message, reply)]) if request.get("stream") else HttpReply(body=message)


def _events(message: JsonObject, reply: ModelReply) -> Iterator[JsonObject]:
    begun = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 0}}
    yield {"type": "message_start", "message": message | begun}
    arguments = (call.arguments for call in reply.tool_calls)
    for index, block in enumerate(message["content"]):
        empty: JsonObject
        if block["type"] == "tool_use":
            empty, deltas = (
                {"input": {}},
                [{"type": "input_json_delta", "partial_json": w} for w in words(next(arguments))],
            )
        else:
            empty = {name: "" for name in block if name != "type"}
            deltas = [{"type": f"{name}_delta", name: word} for name in empty for word in words(block[name])]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {
        "type": "message_delta",
        "delta": ending,
        "usage": {"output_tokens": message["usage"]["output_tokens"]},
    }
    yield {"type": "message_stop"}
