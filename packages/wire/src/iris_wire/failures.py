"""Turns what went wrong at an endpoint into an `IrisModelError` of one line."""

import math
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from urllib.parse import parse_qsl, unquote, urlsplit

from iris_domain.cleaning import Cleaner
from iris_domain.config.model import ApiStyle
from iris_domain.errors import IrisModelError, ModelErrorCode
from iris_domain.model.endpoint import ModelEndpoint
from iris_domain.values import compact_json
from iris_wire.fields import as_count, as_object, as_text, parse_object
from iris_wire.headers import HttpService

MAX_DETAIL_CHARS = 300
_OVERFLOW = re.compile(
    r"context[_ ](length|window|size)|maximum (context|prompt length|model length)"
    r"|(prompt|input) is too long|input token count.{0,40}exceeds|exceed context limit",
    re.IGNORECASE,
)
# Vendors have no common code for these. The first that fits holds.
_CODE_BY_WORDING = {
    ModelErrorCode.INVALID_CALL: "tool_use_failed",
    ModelErrorCode.STALE_REASONING: r"bound to a different conversation|invalid .?signature"
    r"|thought.?signature|invalid_encrypted_content|thinking.{0,40}cannot be modified"
    r"|reasoning(_content)?\W.{0,40}is unsupported",
    ModelErrorCode.ROLE_ORDER: r"role .{1,3}user.{1,3} after role|roles must alternate|successive user",
}
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance is too low|insufficient balance", re.IGNORECASE)
_WAIT_IN_THE_BODY = re.compile(r'retryDelay\\*"\s*:\s*\\*"(\d{1,9}(?:\.\d+)?)s')
_YAML_KEYS = {
    "temperature": "temperature",
    "top_p": "top_p",
    "tool_choice": r"tool[_ ]choice|forced tool",
    "reasoning_effort": r"effort|thinking\.type",
    "response_format": r"response_format|output_config\.format",
    "prompt_cache": "cache_control",
}
_UNSUPPORTED = re.compile(
    r"support|deprecated|not (allowed|permitted|compatible|available)|only be|both", re.IGNORECASE
)
# Errors inside a reply have no status of their own, only a code or a type.
_STATUS_BY_WORD = {
    "rate_limit": 429,
    "authentication": 401,
    "permission": 403,
    "invalid": 400,
    "policy": 400,
    "insufficient_quota": 402,
}


def status_error(
    endpoint: ModelEndpoint, status: int, headers: Mapping[str, str], body: bytes, *, now: datetime
) -> IrisModelError:
    """For an HTTP answer that is not a success. `now` is for a `Retry-After` that names a date."""
    text = body.decode(errors="replace")
    code = _code_for(status, text)
    cause = explanation(parse_object(text) or text)
    message = failure_line(endpoint, f"answered HTTP {status}", cause)
    advice = _key_advice(cause) if status in (400, 422) else _advice(endpoint, status)
    wait, in_the_body = retry_after(headers, now), _WAIT_IN_THE_BODY.search(text)
    if wait is None and in_the_body:
        wait = float(in_the_body[1])
    return IrisModelError(f"{message} {advice}".rstrip(), code, retry_after_seconds=wait)


def reported_error(endpoint: ModelEndpoint, error: object) -> IrisModelError:
    """For an error that came inside a reply or a stream, after HTTP 200."""
    fields = as_object(error)
    label = f"{as_text(fields.get('code'))} {as_text(fields.get('type'))}"
    named = next((status for word, status in _STATUS_BY_WORD.items() if word in label), 500)
    status = as_count(fields.get("code")) or as_count(fields.get("status_code"))
    code = _code_for(status if 400 <= status < 600 else named, compact_json(error))
    return IrisModelError(failure_line(endpoint, "reported an error", explanation(error)), code)


def unreachable(endpoint: ModelEndpoint, cause: str) -> IrisModelError:
    return IrisModelError(failure_line(endpoint, "can't be reached", cause), ModelErrorCode.UNREACHABLE)


def timed_out(endpoint: ModelEndpoint) -> IrisModelError:
    return IrisModelError(failure_line(endpoint, "stopped answering", ""), ModelErrorCode.TIMEOUT)


def interrupted(endpoint: ModelEndpoint, cause: str = "the stream has no finish event") -> IrisModelError:
    return IrisModelError(failure_line(endpoint, "broke off its reply", cause), ModelErrorCode.INTERRUPTED)


def invalid_reply(endpoint: ModelEndpoint, cause: str) -> IrisModelError:
    return IrisModelError(
        failure_line(endpoint, "sent a reply that can't be read", cause), ModelErrorCode.INVALID_REPLY
    )


def unsendable(endpoint: ModelEndpoint, cause: str) -> IrisModelError:
    return IrisModelError(
        failure_line(endpoint, "can't be sent this request", cause), ModelErrorCode.REJECTED
    )


def unsupported(endpoint: ModelEndpoint, cause: str) -> IrisModelError:
    return IrisModelError(f"{unsendable(endpoint, cause)} {_key_advice(cause)}".rstrip())


def retry_after(headers: Mapping[str, str], now: datetime) -> float | None:
    values = {name.lower(): value for name, value in headers.items()}
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        try:
            seconds = float(values.get(name, "")) / per_second
        except ValueError:
            continue
        if math.isfinite(seconds):
            return max(seconds, 0.0)
    try:
        date = parsedate_to_datetime(values.get("retry-after", ""))
    except (ValueError, OverflowError):
        return None
    return max((date.replace(tzinfo=date.tzinfo or UTC) - now).total_seconds(), 0.0)


def _code_for(status: int, body: str) -> ModelErrorCode:
    if status == 402 or _NO_CREDIT.search(body):
        return ModelErrorCode.QUOTA_EXHAUSTED
    if status == 429:
        return ModelErrorCode.RATE_LIMITED
    if status in (401, 403):
        return ModelErrorCode.UNAUTHORIZED
    for code, wording in _CODE_BY_WORDING.items():
        if re.search(wording, body, re.IGNORECASE):
            return code
    if _OVERFLOW.search(body):
        return ModelErrorCode.CONTEXT_OVERFLOW
    if status == 413:
        return ModelErrorCode.TOO_LARGE
    if status == 408:
        return ModelErrorCode.TIMEOUT
    return ModelErrorCode.SERVER_ERROR if status >= 500 else ModelErrorCode.REJECTED


def _key_advice(cause: str) -> str:
    named = (
        [key for key, wording in _YAML_KEYS.items() if re.search(wording, cause)]
        if _UNSUPPORTED.search(cause)
        else []
    )
    if named == ["prompt_cache"]:
        return "Set model.prompt_cache: false."
    return f"Remove {' or '.join(f'model.{key}' for key in named)} from the agent's YAML." if named else ""


def _advice(endpoint: ModelEndpoint, status: int) -> str:
    if status in (401, 403):
        provider = re.sub(r"\W", "_", endpoint.provider).upper()
        return f"Set IRIS_PROVIDER_API_KEYS__{provider} to a valid key."
    if status == 404 and endpoint.api_style is ApiStyle.RESPONSES and endpoint.vendor.format == "either":
        return "If the server has no /responses, set `api_style: chat_completions`."
    if 300 <= status < 400:
        return "Redirects are not followed: set base_url to the final address."
    return ""


def explanation(error: object) -> str:
    """The provider's own sentence, wherever it keeps it."""
    while isinstance(error, dict):
        # OpenRouter's own sentence says only that its provider failed.
        if raw := as_object(error.get("metadata")).get("raw"):
            error = parse_object(raw) or raw if isinstance(raw, str) else raw
            continue
        inner = error.get("error") or error.get("message") or error.get("detail")
        if not inner:
            break
        error = error["message"] if isinstance(inner, str) and as_text(error.get("message")) else inner
    if not error:
        return ""
    return error if isinstance(error, str) else compact_json(error)


def failure_line(endpoint: HttpService, what: str, cause: str) -> str:
    """One short sentence, which holds none of the endpoint's credentials."""
    # Masked before it is cut, or half of a key could remain.
    cleaner, most = Cleaner([*_credentials(endpoint), *endpoint.secrets]), MAX_DETAIL_CHARS * 20
    # A long one may have been read only in part.
    masked = (cleaner.split_stream(cause)[0] if len(cause) > most else cleaner.text(cause))[:most]
    detail = " ".join("".join(c if c.isprintable() else " " for c in masked).split()).rstrip(".")
    if len(detail) > MAX_DETAIL_CHARS:
        # Between words, so that a secret that only the caller knows stays whole for it to mask.
        detail = (detail[:MAX_DETAIL_CHARS].rpartition(" ")[0] or detail[:MAX_DETAIL_CHARS]) + ".."
    return f"{endpoint.address} {what}: {detail}." if detail else f"{endpoint.address} {what}."


def _credentials(endpoint: HttpService) -> list[str]:
    url = urlsplit(endpoint.base_url or "")
    in_url = [url.username or "", url.password or "", url.query]
    in_headers = [part for value in endpoint.headers.values() for part in (value, value.rpartition(" ")[2])]
    in_query = [value for _, value in parse_qsl(url.query)]
    return [endpoint.api_key or "", *in_url, *map(unquote, in_url), *in_query, *in_headers]
