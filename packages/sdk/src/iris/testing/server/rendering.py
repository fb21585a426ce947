"""A scripted reply as a provider would send it."""

import re
from collections.abc import Iterator
from uuid import uuid4

from iris.testing.server.http_reply import HttpReply
from iris_domain.model.reply import FinishReason, ModelReply, Usage
from iris_wire.fields import JsonObject, as_object

_CREATED = 1_700_000_000


def fresh_id(prefix: str) -> str:
    return f"{prefix}_{uuid4().hex[:24]}"


def render_chat(reply: ModelReply, request: JsonObject, extras: JsonObject) -> HttpReply:
    head = {"id": fresh_id("chatcmpl"), "created": _CREATED, "model": request.get("model")}
    called = reply.tool_calls and reply.finish_reason is FinishReason.STOP
    finish = "tool_calls" if called else reply.finish_reason.value
    usage = {"usage": _usage(reply.usage, "prompt", "completion")} if reply.usage else {}
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in reply.tool_calls
    ]
    if not request.get("stream"):
        message = {
            "role": "assistant",
            "content": reply.text or None,
            **extras,
            **({"tool_calls": calls} if calls else {}),
        }
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return HttpReply(body={**head, "object": "chat.completion", "choices": [choice], **usage})
    head["object"] = "chat.completion.chunk"
    choices: list[JsonObject] = [
        {"delta": delta, "finish_reason": None} for delta in _chat_deltas(reply.text, calls, extras)
    ]
    choices.append({"delta": {}, "finish_reason": finish})
    chunks = [{**head, "choices": [{"index": 0, **choice}]} for choice in choices]
    # Vendors that take no such option count unasked.
    if usage and as_object(request.get("stream_options")).get("include_usage", True):
        chunks.append({**head, "choices": [], **usage})
    return HttpReply(events=[*chunks, "[DONE]"])


def _chat_deltas(text: str, calls: list[JsonObject], extras: JsonObject) -> Iterator[JsonObject]:
    yield {"role": "assistant", "content": "", **extras}
    for word in words(text):
        yield {"content": word}
    for index, call in enumerate(calls):
        yield {"tool_calls": [{"index": index, **call, "function": call["function"] | {"arguments": ""}}]}
        for word in words(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": word}}]}


def render_responses(reply: ModelReply, request: JsonObject, extras: JsonObject) -> HttpReply:
    status = "completed" if reply.finish_reason is FinishReason.STOP else "incomplete"
    reason = "max_output_tokens" if reply.finish_reason is FinishReason.LENGTH else "content_filter"
    items: list[JsonObject] = [
        {
            "type": "function_call",
            "id": fresh_id("fc"),
            "call_id": c.id,
            "name": c.name,
            "arguments": c.arguments,
        }
        for c in reply.tool_calls
    ]
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        items.insert(0, {"type": "message", "id": fresh_id("msg"), "role": "assistant", "content": content})
    response = {
        "id": fresh_id("resp"),
        "object": "response",
        "created_at": _CREATED,
        "model": request.get("model"),
        "status": status,
        "incomplete_details": {"reason": reason} if status == "incomplete" else None,
        "output": [item | {"status": status if item is items[-1] else "completed"} for item in items],
        "usage": _usage(reply.usage, "input", "output") if reply.usage else None,
    }
    if not request.get("stream"):
        return HttpReply(body=response)
    return HttpReply(events=[event | {"sequence_number": n} for n, event in enumerate(_events(response))])


def _events(response: JsonObject) -> Iterator[JsonObject]:
    begun: JsonObject = {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
    yield {"type": "response.created", "response": response | begun}
    for index, item in enumerate(response["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        is_text = item["type"] == "message"
        empty: JsonObject = {"status": "in_progress", **({"content": []} if is_text else {"arguments": ""})}
        yield {"type": "response.output_item.added", "output_index": index, "item": item | empty}
        if is_text:
            part, place = item["content"][0], place | {"content_index": 0}
            yield {"type": "response.content_part.added", **place, "part": part | {"text": ""}}
            for word in words(part["text"]):
                yield {"type": "response.output_text.delta", **place, "delta": word}
            yield {"type": "response.content_part.done", **place, "part": part}
        else:
            for word in words(item["arguments"]):
                yield {"type": "response.function_call_arguments.delta", **place, "delta": word}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{response['status']}", "response": response}


def _usage(usage: Usage, given: str, written: str) -> JsonObject:
    return {
        f"{given}_tokens": usage.input_tokens,
        f"{given}_tokens_details": {
            "cached_tokens": usage.cached_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
        },
        f"{written}_tokens": usage.output_tokens,
        "total_tokens": usage.total_tokens,
    }


def words(text: str) -> list[str]:
    return re.findall(r"\s*\S+|\s+", text)
