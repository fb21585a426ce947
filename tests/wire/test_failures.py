import json
from datetime import UTC, datetime

import pytest
from wire.endpoints import CHAT, endpoint_for

from iris_domain.errors import ModelErrorCode
from iris_wire.failures import reported_error, retry_after, status_error

NOW = datetime(2026, 1, 1, 12, 0, 0, tzinfo=UTC)


def error_for(status, body, endpoint=CHAT):
    return status_error(
        endpoint, status, {}, (body if isinstance(body, str) else json.dumps(body)).encode(), now=NOW
    )


def test_which_statuses_are_retried():
    retried = [status for status in range(300, 600) if error_for(status, "").retryable]

    assert retried == [408, 429, *range(500, 600)]


@pytest.mark.parametrize(
    "error",
    [
        {"code": "context_length_exceeded", "message": "Too much."},
        {"message": "This model's maximum context length is 65536 tokens."},
        {"type": "invalid_request_error", "message": "prompt is too long: 210000 tokens > 200000 maximum"},
        {"message": "The input token count (1200000) exceeds the maximum number of tokens allowed."},
        {
            "type": "exceed_context_size_error",
            "message": "request exceeds the available context size",
        },
    ],
)
def test_context_overflow_is_recognised(error):
    assert error_for(400, {"error": error}).code is ModelErrorCode.CONTEXT_OVERFLOW
    assert reported_error(CHAT, error).code is ModelErrorCode.CONTEXT_OVERFLOW


@pytest.mark.parametrize(
    ("error", "code"),
    [
        ({"code": "rate_limit_exceeded"}, ModelErrorCode.RATE_LIMITED),
        ({"code": "invalid_prompt"}, ModelErrorCode.REJECTED),
        ({"code": 402}, ModelErrorCode.QUOTA_EXHAUSTED),
        ({"type": "overloaded_error"}, ModelErrorCode.SERVER_ERROR),
        ("It broke.", ModelErrorCode.SERVER_ERROR),
    ],
)
def test_the_code_of_an_error_inside_a_reply(error, code):
    assert reported_error(CHAT, error).code is code


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "1.5"}, 1.5),
        ({"retry-after": "2", "Retry-After-Ms": "250"}, 0.25),
        ({"Retry-After": "Thu, 01 Jan 2026 12:00:30 GMT"}, 30),
        ({"Retry-After": "Thu, 01 Jan 2026 11:00:00 GMT"}, 0),
        ({"Retry-After": "-3"}, 0),
        ({"Retry-After": "nan"}, None),
        ({"Retry-After": "soon"}, None),
        ({}, None),
    ],
)
def test_retry_after(headers, seconds):
    assert retry_after(headers, NOW) == seconds


@pytest.mark.parametrize(
    "body",
    [
        {"error": {"message": "No."}},
        {"error": "No."},
        {"detail": "No."},
        {"error": "Bad", "message": "No."},
        "No.\n",
    ],
)
def test_the_providers_sentence_is_found(body):
    assert str(error_for(400, body)) == "https://models.example/v1 answered HTTP 400: No."


def test_a_message_is_one_short_printable_line():
    message = str(error_for(502, "<html>\n\x1b[31m" + "Bad gateway\n" * 5000))

    assert message.isprintable()
    assert len(message) < 400


def test_no_part_of_a_key_remains_where_the_message_is_cut():
    endpoint = endpoint_for("responses", api_key="sk-" + "7" * 40)

    assert "777" not in str(error_for(400, "x" * 285 + endpoint.api_key, endpoint))
