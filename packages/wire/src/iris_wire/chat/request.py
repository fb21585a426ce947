"""A `ModelRequest` as a Chat Completions body."""

import json
from collections.abc import Callable
from functools import lru_cache, partial
from operator import itemgetter
from typing import NamedTuple
from urllib.parse import urlsplit

from iris_domain.config.model import NamedTool, OutputSchema, ResponseFormat
from iris_domain.messages import AssistantMessage, Content, Message, TextBlock, ToolMessage
from iris_domain.model.endpoint import ModelEndpoint
from iris_domain.model.request import ModelRequest
from iris_domain.model.vendors import Vendor, vendor_of
from iris_domain.tools import ToolSpec
from iris_domain.values import derive_all
from iris_wire.body import (
    CACHE_MARK,
    cache_marks,
    effort_for,
    encode,
    output_limit,
    schema_fields,
    sendable_call,
    sendable_id,
    write_body,
)
from iris_wire.content import content_parts
from iris_wire.fields import JsonObject, as_object, own_state

_IMAGES_FOLLOW = "(This result's images follow in the next user message.)"
_USER, _TOOL = b'{"role":"user"', b'{"role":"tool"'
_AFTER_RESULTS = encode({"role": "assistant", "content": "I have the results."})


class _Encoded(NamedTuple):
    message: bytes
    image_parts: bytes = b""
    """A result's images. A tool message can't hold them."""


def chat_body(endpoint: ModelEndpoint, request: ModelRequest, stream: bool) -> bytes:
    fields: JsonObject = {"response_format": _response_format(request.response_format)}
    if limit := output_limit(endpoint, request):
        fields[_limit_field(endpoint)] = limit
    if effort := effort_for(endpoint, request):
        fields |= _effort_fields(endpoint.vendor, effort)
    if request.tools:
        choice = request.tool_choice
        named = isinstance(choice, NamedTool) and {"type": "function", "function": {"name": choice.name}}
        fields["tool_choice"] = named or choice
    if stream:
        fields |= {
            "stream": True,
            "stream_options": {"include_usage": True} if endpoint.vendor.takes_stream_options else None,
        }
    marks = cache_marks(endpoint, request)
    system = encode({"role": "system", "content": request.system}) if request.system else b""
    tools = [tool.derived(_encode_tool) for tool in request.tools]
    messages = [
        _marked(endpoint, system) if marks and system else system,
        *_history(endpoint, request, marks),
    ]
    return write_body(fields, request, {"tools": tools, "messages": messages})


def _limit_field(endpoint: ModelEndpoint) -> str:
    """OpenAI's reasoning models refuse the old name, and many other servers ignore the new one."""
    host = f".{urlsplit(endpoint.address).hostname}"
    at_openai = host.endswith((".api.openai.com", ".openai.azure.com"))
    return "max_completion_tokens" if at_openai else "max_tokens"


def _effort_fields(vendor: Vendor, effort: str) -> JsonObject:
    if vendor.effort_field == "reasoning":
        return {"reasoning": {"effort": effort}}
    if vendor.effort_field == "thinking":
        is_on = effort != "none"
        return {
            "thinking": {"type": "enabled" if is_on else "disabled"},
            "reasoning_effort": effort if is_on else None,
        }
    return {"reasoning_effort": effort}


def _response_format(output: ResponseFormat | None) -> JsonObject | None:
    if isinstance(output, OutputSchema):
        return {"type": "json_schema", "json_schema": schema_fields(output)}
    return {"type": output} if output == "json_object" else None


def _encode_tool(tool: ToolSpec) -> bytes:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return encode({"type": "function", "function": function})


def _history(endpoint: ModelEndpoint, request: ModelRequest, marks: list[int]) -> list[bytes]:
    each = derive_all(request.messages, _message_encoder(endpoint.origin, endpoint.litellm_provider))
    history, image_parts = list(map(itemgetter(0), each)), list(map(itemgetter(1), each))
    for at in marks:
        history[at] = _marked(endpoint, history[at])
    if any(image_parts):
        history = _with_images(history, image_parts)
    if request.alternates or not endpoint.vendor.takes_user_after_result:
        return _in_strict_order(history, joins_users=bool(request.alternates))
    return history


def _with_images(history: list[bytes], image_parts: list[bytes]) -> list[bytes]:
    """Images wait for the end of their group of results, since nothing may stand between those."""
    placed: list[bytes] = []
    waiting: list[bytes] = []
    for message, parts in zip(history, image_parts, strict=True):
        if waiting and not message.startswith(_TOOL):
            placed.append(_user_message_of(waiting))
            waiting = []
        placed.append(message)
        if parts:
            waiting.append(parts)
    return [*placed, _user_message_of(waiting)] if waiting else placed


def _in_strict_order(history: list[bytes], *, joins_users: bool) -> list[bytes]:
    ordered = [b""]
    for message in filter(None, history):
        if message.startswith(_USER) and ordered[-1].startswith(_TOOL):
            ordered.append(_AFTER_RESULTS)
        elif message.startswith(_USER) and ordered[-1].startswith(_USER) and joins_users:
            first, second = (json.loads(one)["content"] for one in (ordered.pop(), message))
            are_text = isinstance(first, str) and isinstance(second, str)
            content = f"{first}\n\n{second}" if are_text else _as_parts(first) + _as_parts(second)
            message = encode({"role": "user", "content": content})
        ordered.append(message)
    return ordered


def _marked(endpoint: ModelEndpoint, encoded: bytes) -> bytes:
    message = json.loads(encoded)
    # LiteLLM would leave a part's mark inside the result, where Anthropic takes none.
    if message["role"] == "tool" and endpoint.litellm_provider != "openrouter":
        return encode(message | CACHE_MARK)
    *parts, last = _as_parts(message["content"])
    return encode(message | {"content": [*parts, last | CACHE_MARK]}) if message["content"] else encoded


def _as_parts(content: str | list[JsonObject]) -> list[JsonObject]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _user_message_of(parts: list[bytes]) -> bytes:
    return b'{"role":"user","content":[%b]}' % b",".join(parts)


@lru_cache(maxsize=256)
def _message_encoder(origin: str, vendor: str) -> Callable[[Message], _Encoded]:
    """One function for each origin, since `derived` keeps its results by function."""
    return partial(_encode_message, origin, vendor_of(vendor))


def _encode_message(origin: str, vendor: Vendor, message: Message) -> _Encoded:
    if isinstance(message, ToolMessage):
        return _encode_result(message, sendable_id(vendor.call_id, message.wire_id))
    if isinstance(message, AssistantMessage):
        return _Encoded(_encode_reply(origin, vendor, message))
    content = _parts(message.content) if message.images else message.text
    return _Encoded(encode({"role": "user", "content": content}))


def _encode_result(result: ToolMessage, call_id: str) -> _Encoded:
    text, image_parts = result.text, b""
    if images := result.images:
        text = f"{text}\n{_IMAGES_FOLLOW}" if text else _IMAGES_FOLLOW
        label = TextBlock(text=f"From the result of {result.tool_name}, call {call_id}:")
        image_parts = b",".join(map(encode, _parts((label, *images))))
    return _Encoded(encode({"role": "tool", "tool_call_id": call_id, "content": text}), image_parts)


def _parts(content: Content) -> list[JsonObject]:
    return content_parts(content, "text", lambda url: {"type": "image_url", "image_url": {"url": url}})


def _encode_reply(origin: str, vendor: Vendor, message: AssistantMessage) -> bytes:
    if not message.text and not message.tool_calls:
        return b""
    state = own_state(origin, message)
    fields = {"role": "assistant", "content": message.text or None, **as_object(state.get("message"))}
    if vendor.needs_reasoning_content and not state:
        # It refuses a reply that has none, such as another vendor's.
        fields["reasoning_content"] = ""
    if message.tool_calls:
        opaque = as_object(state.get("calls"))
        fields["tool_calls"] = [
            {
                "id": sendable_id(vendor.call_id, call.wire_id),
                "type": "function",
                "function": sendable_call(call),
            }
            | as_object(opaque.get(str(position)))
            for position, call in enumerate(message.tool_calls)
        ]
    return encode(fields)
