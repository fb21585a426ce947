"""A `ModelRequest` as a Responses body."""

from collections.abc import Callable
from functools import lru_cache, partial

from iris_domain.config.model import NamedTool, OutputSchema
from iris_domain.messages import AssistantMessage, Message, ToolMessage
from iris_domain.model.endpoint import ModelEndpoint
from iris_domain.model.request import ModelRequest
from iris_domain.tools import ToolSpec
from iris_domain.values import derive_all
from iris_wire.body import CACHE_MARK, cache_marks, effort_for, encode, schema_fields, write_body
from iris_wire.content import content_parts
from iris_wire.fields import JsonObject, as_objects, own_state
from iris_wire.responses.outline import restore_items


def responses_body(endpoint: ModelEndpoint, request: ModelRequest, stream: bool) -> bytes:
    fields: JsonObject = {
        "store": False,
        "include": ["reasoning.encrypted_content"],
        "instructions": request.system or None,
        "max_output_tokens": request.max_tokens,
        "stream": stream or None,
        "reasoning": (effort := effort_for(endpoint, request)) and {"effort": effort},
    }
    # This protocol can mark only a request's very end, which is of no use if that won't stay.
    if cache_marks(endpoint, request) and not request.passing_messages:
        fields |= CACHE_MARK
    leading: list[bytes] = []
    if request.tools:
        choice = request.tool_choice
        named = isinstance(choice, NamedTool) and {"type": "function", "name": choice.name}
        fields["tool_choice"] = named or choice
    if isinstance(request.response_format, OutputSchema):
        fields["text"] = {"format": {"type": "json_schema", **schema_fields(request.response_format)}}
    elif request.response_format == "json_object":
        fields["text"] = {"format": {"type": "json_object"}}
        # Some servers refuse this format unless the input itself speaks of JSON, as the system text does.
        if system := fields.pop("instructions"):
            leading = [encode({"type": "message", "role": "system", "content": system})]
    encoder = _items_encoder(endpoint.origin)
    tools = [tool.derived(_encode_tool) for tool in request.tools]
    items = derive_all(request.messages, encoder)
    return write_body(fields, request, {"tools": tools, "input": leading + items})


def _encode_tool(tool: ToolSpec) -> bytes:
    # Left unsaid, this protocol is strict, which makes every optional argument required.
    described = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return encode({"type": "function", **described, "strict": False})


@lru_cache(maxsize=256)
def _items_encoder(origin: str) -> Callable[[Message], bytes]:
    """One function for each origin, since `derived` keeps its results by function."""
    return partial(_encode_items, origin)


def _encode_items(origin: str, message: Message) -> bytes:
    if isinstance(message, AssistantMessage):
        outline = as_objects(own_state(origin, message).get("outline"))
        return b",".join(map(encode, restore_items(outline, message)))
    content = content_parts(message.content, "input_text", _image_part) if message.images else message.text
    if isinstance(message, ToolMessage):
        return encode({"type": "function_call_output", "call_id": message.wire_id, "output": content})
    return encode({"type": "message", "role": "user", "content": content})


def _image_part(url: str) -> JsonObject:
    return {"type": "input_image", "image_url": url, "detail": "auto"}
