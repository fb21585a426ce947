"""Each failure is one attempt, and one line with the right code."""

import pytest
from adapters.http_models.cases import KEY
from adapters.http_models.samples import chat_reply, error_reply, responses_reply, text_event

from iris.testing import HttpReply, ModelServer
from iris_domain.errors import IrisModelError, ModelErrorCode


async def failure(asking):
    with pytest.raises(IrisModelError) as caught:
        await asking
    assert "\n" not in str(caught.value)
    return caught.value


@pytest.mark.parametrize(
    ("status", "code"),
    [(400, "model_request_rejected"), (429, "model_rate_limited"), (503, "model_server_error")],
)
async def test_a_status_is_one_attempt(case, server, status, code):
    server.add(error_reply(status, "Not now.", **{"Retry-After": "7"}), "Never asked for.")

    error = await failure(case.ask(server.url))

    assert (error.code, error.retry_after_seconds, len(server.requests)) == (code, 7, 1)
    assert str(error) == f"{server.url} answered HTTP {status}: Not now."


async def test_a_refused_key_is_not_repeated_and_the_variable_is_named(case, server):
    server.add(error_reply(401, f"Incorrect API key provided: {KEY}"))

    error = await failure(case.ask(server.url))

    assert error.code is ModelErrorCode.UNAUTHORIZED
    assert "IRIS_PROVIDER_API_KEYS__GATEWAY" in str(error)
    assert KEY not in str(error)


async def test_only_a_404_from_responses_suggests_the_other_protocol(case, server):
    server.add(HttpReply(status=404, body="Not Found"))

    error = await failure(case.ask(server.url))

    assert ("api_style: chat_completions" in str(error)) is not case.chat


async def test_a_server_that_has_stopped(case):
    with ModelServer() as stopped:
        pass

    error = await failure(case.ask(stopped.url))

    assert error.code is ModelErrorCode.UNREACHABLE
    assert str(error).startswith(f"{stopped.url} can't be reached")


async def test_a_body_that_is_cut(case, server):
    server.add(HttpReply(body='{"id": "reply-1", "choi', ending="cut"))

    assert (await failure(case.ask(server.url))).code is ModelErrorCode.INTERRUPTED


async def test_a_web_page_in_place_of_a_reply(case, server):
    server.add(HttpReply(body="<html>\nPlease sign in</html>", headers={"Content-Type": "text/html"}))

    error = await failure(case.ask(server.url))

    assert error.code is ModelErrorCode.INVALID_REPLY
    assert "Please sign in" in str(error)


@pytest.mark.parametrize(("last", "ending"), [([], "complete"), ([], "cut")])
async def test_a_stream_with_no_finish_event(streamed_case, server, last, ending):
    server.add(HttpReply(events=[text_event(streamed_case, "The answer is"), *last], ending=ending))

    assert (await failure(streamed_case.ask(server.url))).code is ModelErrorCode.INTERRUPTED


async def test_an_error_inside_a_stream(streamed_case, server):
    error_event = {"type": "error", "error": {"type": "server_error", "message": "Overloaded."}}
    server.add(HttpReply(events=[text_event(streamed_case, "The"), error_event]))

    error = await failure(streamed_case.ask(server.url))

    assert (error.code, str(error)) == ("model_server_error", f"{server.url} reported an error: Overloaded.")


@pytest.mark.parametrize("ending", ["cut", "stall"])
async def test_a_finished_stream_needs_no_clean_end(streamed_case, server, ending):
    item = {"type": "message", "content": [{"type": "output_text", "text": "Done."}]}
    whole = (
        chat_reply(True, {"content": "Done."}, "stop")
        if streamed_case.chat
        else responses_reply(True, [item])
    )
    server.add(whole.model_copy(update={"ending": ending}))

    assert (await streamed_case.ask(server.url)).text == "Done."


async def test_a_key_that_is_no_valid_header_is_not_quoted(case, server):
    error = await failure(case.ask(server.url, api_key=f"{KEY}\nsecond-line"))

    assert (error.retryable, server.requests) == (False, [])
    assert KEY not in str(error)
