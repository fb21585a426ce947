"""A `ModelRequest` as a Messages body."""

import json
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from iris_domain.config.model import NamedTool, OutputSchema
from iris_domain.messages import AssistantMessage, Content, ImageBlock, Message, ToolCall, ToolMessage
from iris_domain.model.endpoint import ModelEndpoint
from iris_domain.model.request import ModelRequest
from iris_domain.model.vendors import family_of, vendor_of
from iris_domain.tools import ToolSpec
from iris_domain.values import derive_all
from iris_wire.body import (
    CACHE_MARK,
    cache_marks,
    effort_for,
    encode,
    output_limit,
    sendable_call,
    sendable_id,
    write_body,
)
from iris_wire.content import image_data
from iris_wire.fields import JsonObject, as_count, as_object, as_objects, own_state
from iris_wire.headers import configured_headers

_UNKNOWN_MODELS_LIMIT = 8192
_THINKING_TOKENS = {"low": 2048, "medium": 8192, "high": 16_384, "xhigh": 24_576, "max": 31_999}
_LEAST_THINKING = 1024
_MARK = b"," + encode(CACHE_MARK)[1:]
_OPENINGS = {True: b'{"role":"assistant","content":[', False: b'{"role":"user","content":['}
_CALL_ID = vendor_of("anthropic").call_id
# All that Anthropic can enforce. Iris checks the rest of a schema by itself.
_ENFORCED = ("type", "description", "required", "enum", "const")


def messages_headers(endpoint: ModelEndpoint) -> dict[str, str]:
    key = {"x-api-key": endpoint.api_key} if endpoint.api_key else {}
    usual = {"content-type": "application/json", "user-agent": "iris", "anthropic-version": "2023-06-01"}
    return usual | key | configured_headers(endpoint)


def messages_body(endpoint: ModelEndpoint, request: ModelRequest, stream: bool) -> bytes:
    """It always asks for a stream, since Anthropic drops a connection that is silent for long."""
    limit, marks = output_limit(endpoint, request) or _UNKNOWN_MODELS_LIMIT, cache_marks(endpoint, request)
    fields: JsonObject = {"max_tokens": limit, "stream": True, **_thinking(endpoint, request, limit)}
    tools = derive_all(request.tools, _encode_tool)
    if request.system.strip():
        fields["system"] = [{"type": "text", "text": request.system, **(CACHE_MARK if marks else {})}]
    elif marks and tools:
        tools[-1] = tools[-1][:-1] + _MARK
    if request.tools and (choice := request.tool_choice):
        named = isinstance(choice, NamedTool) and {"type": "tool", "name": choice.name}
        fields["tool_choice"] = named or {"type": "any" if choice == "required" else choice}
    output = request.response_format
    if isinstance(output, OutputSchema) and (schema := _enforceable(output.json_schema)):
        fields.setdefault("output_config", {})["format"] = {"type": "json_schema", "schema": schema}
    return write_body(fields, request, {"tools": tools, "messages": [_turns(endpoint, request, marks)]})


def _thinking(endpoint: ModelEndpoint, request: ModelRequest, limit: int) -> JsonObject:
    if (effort := effort_for(endpoint, request)) is None:
        return {}
    if effort == "none":
        return {"thinking": {"type": "disabled"}}
    if family_of(request.model).thinks_by_budget:
        tokens = max(min(_THINKING_TOKENS[effort], limit * 3 // 4), _LEAST_THINKING)
        return {"thinking": {"type": "enabled", "budget_tokens": tokens}}
    return {"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}}


def _enforceable(schema: Any) -> JsonObject | None:
    """`None` where a closed form of it would refuse answers that it allows, or needs more than types."""
    if not isinstance(schema, dict) or "type" not in schema:
        return None
    kept, kinds = {key: schema[key] for key in _ENFORCED if key in schema}, schema["type"]
    if "object" in kinds:
        properties = {name: _enforceable(one) for name, one in as_object(schema.get("properties")).items()}
        is_open = schema.get("additionalProperties") or schema.keys() & {
            "patternProperties",
            "allOf",
            "anyOf",
            "oneOf",
        }
        if (
            is_open
            or not (properties and all(properties.values()))
            or {*schema.get("required", ())} - {*properties}
        ):
            return None
        kept |= {"properties": properties, "additionalProperties": False}
    if "array" in kinds:
        kept["items"] = _enforceable(schema.get("items"))
    return kept if kept.get("items", True) else None


def _encode_tool(tool: ToolSpec) -> bytes:
    return encode({"name": tool.name, "description": tool.description, "input_schema": tool.parameters})


def _turns(endpoint: ModelEndpoint, request: ModelRequest, marks: list[int]) -> bytes:
    """Neighbouring messages of one side make one turn."""
    each = derive_all(request.messages, _message_encoder(endpoint.origin))
    for at in marks:
        each[at] = (False, each[at][1][:-1] + _MARK)
    pieces: list[bytes] = []
    side = None
    for is_reply, blocks in each:
        if blocks:
            pieces += (b",", blocks) if is_reply is side else (b"]},", _OPENINGS[is_reply], blocks)
            side = is_reply
    return b"".join([*pieces[1:], b"]}"]) if pieces else b""


@lru_cache(maxsize=256)
def _message_encoder(origin: str) -> Callable[[Message], tuple[bool, bytes]]:
    """One function for each origin, since `derived` keeps its results by function."""
    return partial(_encode_message, origin)


def _encode_message(origin: str, message: Message) -> tuple[bool, bytes]:
    if isinstance(message, AssistantMessage):
        return True, b",".join(map(encode, _reply_blocks(origin, message)))
    blocks = _blocks(message.content)
    if isinstance(message, ToolMessage):
        result = {
            "type": "tool_result",
            "tool_use_id": sendable_id(_CALL_ID, message.wire_id),
            "is_error": message.is_error,
        }
        blocks = [result | {"content": blocks or _text("(empty)")}]
    return False, b",".join(map(encode, blocks or _text("(empty)")))


def _blocks(content: Content) -> list[JsonObject]:
    return [
        one
        for block in content
        for one in (_image(block) if isinstance(block, ImageBlock) else _text(block.text))
    ]


def _text(text: str) -> list[JsonObject]:
    """Anthropic refuses a block of nothing but spaces."""
    return [{"type": "text", "text": text}] if text.strip() else []


def _image(image: ImageBlock) -> list[JsonObject]:
    return [
        {
            "type": "image",
            "source": {"type": "base64", "media_type": image.media_type, "data": image_data(image)},
        }
    ]


def _reply_blocks(origin: str, message: AssistantMessage) -> list[JsonObject]:
    """In their order. The outline has each block of reasoning, and only the places of text and calls."""
    if not (message.text or message.tool_calls):
        return []
    state, text, calls = own_state(origin, message), message.text, list(map(_call, message.tool_calls))
    # A reply that came through LiteLLM has only its reasoning, which was first.
    outline = as_objects(state.get("blocks")) or as_objects(
        as_object(state.get("message")).get("thinking_blocks")
    )
    # Masking may have changed the text's length.
    fits = sum(as_count(block.get("length")) for block in outline) == len(text)
    blocks: list[JsonObject] = []
    for block in outline:
        if block.get("type") == "text":
            length = as_count(block.get("length")) if fits else len(text)
            blocks, text = blocks + _text(text[:length]), text[length:]
        elif block.get("type") == "tool_use":
            blocks, calls = blocks + calls[:1], calls[1:]
        elif block.get("type") != "thinking" or block.get("signature"):
            blocks.append(block)
    return [*blocks, *_text(text), *calls]


def _call(call: ToolCall) -> JsonObject:
    sendable = sendable_call(call)
    given = json.loads(sendable["arguments"])
    return {
        "type": "tool_use",
        "id": sendable_id(_CALL_ID, call.wire_id),
        "name": sendable["name"],
        "input": given,
    }
