"""Writing a request's body from parts that were each encoded once."""

import re
from collections.abc import Iterable

from pydantic_core import to_json

from iris_domain.config.model import OutputSchema
from iris_domain.messages import ToolCall
from iris_domain.model.endpoint import ModelEndpoint
from iris_domain.model.request import ModelRequest
from iris_domain.model.vendors import family_of
from iris_domain.values import compact_json, digest_of
from iris_wire.fields import JsonObject, is_object_text

CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9_-]")


def encode(value: object) -> bytes:
    try:
        return to_json(value)
    except ValueError:
        # A lone surrogate becomes its JSON escape.
        return compact_json(value).encode(errors="backslashreplace")


def write_body(fields: JsonObject, request: ModelRequest, arrays: dict[str, Iterable[bytes]]) -> bytes:
    """Join plain fields, `extra_body` and arrays of encoded items. Nulls and empty arrays are left out."""
    sampling = {"model": request.model, "temperature": request.temperature, "top_p": request.top_p}
    merged = merge_fields(sampling | fields, request.extra_body)
    parts = [encode({name: value for name, value in merged.items() if value is not None})[:-1]]
    for name, items in arrays.items():
        if joined := b",".join(filter(None, items)):
            parts += (b',"', name.encode(), b'":[', joined, b"]")
    return b"".join([*parts, b"}"])


def merge_fields(base: JsonObject, extra: JsonObject) -> JsonObject:
    """Merge in depth, so that `text.verbosity` doesn't remove `text.format`."""
    merged = dict(base)
    for name, value in extra.items():
        both = isinstance(value, dict) and isinstance(merged.get(name), dict)
        merged[name] = merge_fields(merged[name], value) if both else value
    return merged


def sendable_call(call: ToolCall) -> JsonObject:
    """Providers refuse a history with a malformed call, though their own model wrote it."""
    return {
        "name": _NOT_IN_NAMES.sub("_", call.name)[:64] or "_",
        "arguments": call.arguments if is_object_text(call.arguments) else "{}",
    }


def schema_fields(output: OutputSchema) -> JsonObject:
    strict = {} if output.strict is None else {"strict": output.strict}
    return {"name": output.name, "schema": output.json_schema, **strict}


def sendable_id(pattern: re.Pattern[str] | None, wire_id: str) -> str:
    """Another vendor's id may not fit this one's rule. Nine letters and digits fit all."""
    return (
        wire_id
        if pattern is None or pattern.fullmatch(wire_id)
        else digest_of(wire_id.encode(errors="replace"))[:9]
    )


def effort_for(endpoint: ModelEndpoint, request: ModelRequest) -> str | None:
    return request.reasoning_effort and endpoint.vendor.efforts.get(
        request.reasoning_effort, request.reasoning_effort
    )


def output_limit(endpoint: ModelEndpoint, request: ModelRequest) -> int | None:
    return request.max_tokens or (endpoint.max_output_tokens if endpoint.vendor.needs_output_limit else None)


def cache_marks(endpoint: ModelEndpoint, request: ModelRequest) -> list[int]:
    """The messages to mark: the last that will stay, and the last that stayed in the request before.

    A vendor looks back only 20 blocks from a mark, and one step may add more.
    """
    is_wanted = endpoint.vendor.format == "messages" or family_of(request.model).caches_by_mark
    if not (endpoint.prompt_cache and endpoint.vendor.marks_cache and is_wanted):
        return []
    messages, last = request.messages, len(request.messages) - request.passing_messages - 1
    reply = next((at for at in range(last, 0, -1) if messages[at].role == "assistant"), 0)
    return [at for at in (reply - 1, last) if at >= 0 and messages[at].role != "assistant"]
