"""Reads what LiteLLM made of a vendor's own format: its replies and its exceptions."""

import re
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from datetime import UTC, datetime
from typing import Any

import httpx
import litellm

from iris_domain.errors import IrisModelError
from iris_domain.model.endpoint import ModelEndpoint
from iris_domain.model.reply import ModelReply
from iris_wire import failures
from iris_wire.fields import JsonObject, as_count, as_object, as_objects, as_text
from iris_wire.reader import ReplyReader

_LABELS = re.compile(r"litellm\.\w+: ")
_ADVICE = re.compile(r"To drop|[^.]*drop_params")
# A chain of causes may be a loop.
_MAX_CAUSES = 20


class LiteLLMError(Exception):
    """Wraps what LiteLLM raised, to tell it from what the caller's `on_delta` did."""


@contextmanager
def litellm_call() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise LiteLLMError from error


async def read_result(result: Any, reader: ReplyReader) -> ModelReply:
    if not isinstance(result, litellm.CustomStreamWrapper):
        reader.read_whole(_as_json(result))
        return reader.reply()
    async with aclosing(result):
        while True:
            with litellm_call():
                chunk = await anext(result, None)
            if chunk is None:
                break
            reader.read_event(_as_json(chunk))
    if not _vendor_finished(result):
        raise failures.interrupted(reader.endpoint)
    return reader.reply()


def _vendor_finished(stream: Any) -> bool:
    """When a stream just ends, LiteLLM adds a `stop` of its own."""
    return bool(
        stream.received_finish_reason or stream.intermittent_finish_reason or stream.received_finish_reasons
    )


def _as_json(value: Any) -> JsonObject:
    dumped: JsonObject = value.model_dump(exclude_none=True, warnings=False)
    for choice in as_objects(dumped.get("choices")):
        for call in as_objects(as_object(choice.get("message") or choice.get("delta")).get("tool_calls")):
            # LiteLLM also hides Gemini's signature in the id, which would take it to any provider.
            if call.get("provider_specific_fields"):
                call["id"] = as_text(call.get("id")).partition("__thought__")[0]
    return dumped


def model_error(endpoint: ModelEndpoint, error: BaseException) -> IrisModelError:
    causes = list(_causes(error))
    text = _LABELS.sub("", str(error).partition("Traceback (most recent call last)")[0])
    status = as_count(getattr(error, "status_code", None))
    if any(isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout) for cause in causes):
        return failures.unreachable(endpoint, text)
    if isinstance(error, litellm.exceptions.Timeout):
        return failures.timed_out(endpoint)
    if isinstance(error, litellm.exceptions.MidStreamFallbackError) and status != 429:
        return failures.interrupted(endpoint, text)
    if isinstance(error, litellm.exceptions.UnsupportedParamsError):
        # The rest is advice on LiteLLM's own settings, which no YAML can follow.
        return failures.unsupported(endpoint, _ADVICE.split(text)[0])
    if not status:
        return failures.unsendable(endpoint, text or type(error).__name__)
    headers = getattr(error, "litellm_response_headers", None) or {}
    if not headers and status not in (401, 403):
        # No answer came with this status: LiteLLM chose it.
        return failures.reported_error(endpoint, {"code": status, "message": text})
    return failures.status_error(
        endpoint, status, headers, text.encode(errors="replace"), now=datetime.now(UTC)
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(_MAX_CAUSES):
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__
