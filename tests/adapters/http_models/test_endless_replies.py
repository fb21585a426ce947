"""Replies that never end, or never get anywhere."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress
from itertools import chain, repeat

import pytest
from adapters.http_models.cases import Case
from adapters.http_models.samples import chunk
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from iris.exceptions import IrisModelError
from iris_domain.model.endpoint import ModelEndpoint
from iris_wire import limits
from iris_wire.decoder import BodyDecoder
from iris_wire.protocols import protocol_for
from iris_wire.stalling import unless_stalled

CHAT, RESPONSES = (Case("direct", style, True) for style in ("chat_completions", "responses"))
CLAUDE = Case("direct", "chat_completions", True, "anthropic")
THROUGH_LITELLM = Case("litellm", "chat_completions", True)
TRANSLATED = Case("litellm", "chat_completions", True, "anthropic")
PIECE = "x" * 2000


def framed(event):
    return event if isinstance(event, bytes) else f"data: {json.dumps(event)}\n\n".encode()


def block(**start):
    return {"type": "content_block_start", "index": 0, "content_block": start}


def block_delta(**delta):
    return {"type": "content_block_delta", "index": 0, "delta": delta}


def arguments(text):
    return chunk({"tool_calls": [{"index": 0, "id": "a", "function": {"name": "f", "arguments": text}}]})


@asynccontextmanager
async def sending(events, pause=0.0):
    async def answer(request):
        await (response := web.StreamResponse(headers={"Content-Type": "text/event-stream"})).prepare(request)
        with suppress(ConnectionError):
            for event in events:
                await response.write(framed(event))
                await asyncio.sleep(pause)
        return response

    # The limit only keeps a broken test from hanging.
    async with RawTestServer(answer) as server, asyncio.timeout(60):
        yield str(server.make_url("/v1"))


@pytest.mark.parametrize(
    ("case", "keep_alive"),
    [
        (CHAT, b": waiting\n\n"),
        (CHAT, b"\n"),
        (CHAT, chunk({"role": "assistant", "content": "", "reasoning_content": ""})),
        (CHAT, arguments("")),
        (RESPONSES, {"type": "response.in_progress"}),
        (CLAUDE, {"type": "ping"}),
        (THROUGH_LITELLM, b": waiting\n\n"),
        (TRANSLATED, {"type": "ping"}),
    ],
)
async def test_keep_alives_are_no_progress(case, keep_alive, monkeypatch):
    monkeypatch.setattr(limits, "IDLE_SECONDS", 0.05 if case.transport == "direct" else 0.3)
    async with sending(repeat(keep_alive), 0.005) as url:
        with pytest.raises(IrisModelError) as raised:
            await case.ask(url)
    assert raised.value.code == "model_timeout"


async def test_a_reply_may_take_longer_than_that_while_content_comes(monkeypatch):
    monkeypatch.setattr(limits, "IDLE_SECONDS", 1)
    async with sending([*repeat(arguments(" "), 24), arguments("{}"), chunk({}, "tool_calls")], 0.05) as url:
        assert (await CHAT.ask(url)).tool_calls[0].arguments == " " * 24 + "{}"


async def test_a_finished_reply_is_kept_if_only_keep_alives_follow(monkeypatch):
    monkeypatch.setattr(limits, "IDLE_SECONDS", 0)
    endpoint = ModelEndpoint(
        provider="gateway", litellm_provider="openai", api_style="chat_completions", base_url=None
    )
    reader = protocol_for(endpoint).reader(endpoint, None, None)
    BodyDecoder(reader).feed(framed(chunk({"content": "Done."}, "stop")))
    assert (await unless_stalled(reader, asyncio.Future())).text == "Done."


@pytest.mark.parametrize(
    ("case", "first", "again"),
    [
        (CHAT, [], chunk({"content": PIECE})),
        (CHAT, [], chunk({"reasoning_content": PIECE})),
        (CHAT, [], chunk({"reasoning_details": [{"type": "reasoning.encrypted", "data": PIECE}]})),
        (CHAT, [], arguments(PIECE)),
        (RESPONSES, [], {"type": "response.output_text.delta", "delta": PIECE}),
        (RESPONSES, [], {"type": "response.function_call_arguments.delta", "delta": PIECE}),
        (RESPONSES, [], {"type": "response.output_item.done", "item": {"encrypted_content": PIECE}}),
        (CLAUDE, [block(type="tool_use")], block_delta(partial_json=PIECE)),
        (CLAUDE, [], block(type="redacted_thinking", data=PIECE)),
        (THROUGH_LITELLM, [], chunk({"content": PIECE})),
        (TRANSLATED, [block(type="text", text="")], block_delta(type="text_delta", text=PIECE)),
    ],
    ids=lambda value: str(value)[:30],
)
async def test_a_whole_reply_has_a_size_limit(case, first, again, monkeypatch):
    monkeypatch.setattr(limits, "MAX_REPLY_CHARS", 10_000)
    async with sending(chain(first, repeat(again))) as url:
        with pytest.raises(IrisModelError, match="larger than 10000"):
            await case.ask(url)


@pytest.mark.parametrize("streamed", [False, True])
async def test_litellm_is_not_handed_a_body_without_end(streamed, monkeypatch):
    case = Case("litellm", "chat_completions", streamed, "anthropic")
    await case.client(None).aprepare()
    monkeypatch.setattr("iris_litellm.exchange.MAX_EVENT_BYTES", 10_000)
    async with sending(repeat(PIECE.encode())) as url:
        with pytest.raises(IrisModelError, match="larger than 10000"):
            await case.ask(url)
