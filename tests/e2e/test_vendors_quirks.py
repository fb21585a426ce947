"""What one vendor or another says in its own way."""

import json

import pytest

from iris.harness import Usage
from iris.ports import ModelReply
from iris.testing import HttpReply, ScriptedModel, call
from support.agents import FastClock
from support.vendors import refusals, route, with_an_image

READ = call("read_file", file_path="long.txt")


def refusal(status, **error):
    return HttpReply(status=status, body={"error": error})


def chunk(delta=None, reason=None, **more):
    return {"choices": [{"index": 0, "delta": delta or {}, "finish_reason": reason}], **more}


@pytest.fixture
def ask(agents):
    (agents.workspace / "long.txt").write_text("A line with some words in it.\n" * 900)

    async def ask(vendor, *replies, text="Go.", **model):
        known = vendor not in ("gemini", "ollama")
        address = (
            route(vendor, agents.server) if known else {"provider": vendor, "name": "gemini-3-flash-preview"}
        )
        agents.declare(
            model=address | {"api_style": "chat_completions"} | model, tools={"builtin": ["file.read"]}
        )
        ask.clock = FastClock()
        ask.runner = agents.runner(*replies, clock=ask.clock)
        return await ask.runner.start(text, session_id="s")

    return ask


async def test_an_empty_purse_is_named_and_not_retried(agents, ask):
    result = await ask("openai", refusal(429, message="No credit.", code="insufficient_quota"))
    assert (result.error.code, len(agents.server.requests)) == ("model_quota_exhausted", 1)


async def test_a_wait_in_the_body_is_honoured(ask):
    hint = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "7.5s"}
    await ask("gemini", *[refusal(429, message="Too many. " * 90, details=[hint])] * 3)
    assert ask.clock.skipped.total_seconds() == 15


async def test_a_rate_limit_with_no_hint_is_outwaited_for_a_minute(ask):
    assert (await ask("openai", *[refusal(429, message="Slow down.")] * 2, "Done.")).text == "Done."
    assert 60 <= ask.clock.skipped.total_seconds() <= 72


@pytest.mark.parametrize(
    ("reason", "code"),
    [("MALFORMED_FUNCTION_CALL", "model_reply_interrupted"), ("MODEL_ARMOR", "content_filtered")],
)
async def test_geminis_reasons_are_not_taken_for_success(ask, reason, code):
    candidate = {
        "content": {"role": "model", "parts": [{"text": "Half"}]},
        "finishReason": reason,
        "index": 0,
    }
    counts = {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2}
    assert (
        await ask("gemini", *[HttpReply(body={"candidates": [candidate], "usageMetadata": counts})] * 3)
    ).error.code == code


@pytest.mark.parametrize("transport", ["auto", "litellm"])
async def test_groqs_refusal_of_a_call_is_told_to_the_model(agents, ask, transport):
    error = {
        "message": "Missing properties: 'file_path'",
        "code": "tool_use_failed",
        "type": "invalid_request_error",
    }
    result = await ask(
        "groq", refusal(400, **error), HttpReply(events=[{"error": error}]), "Done.", transport=transport
    )
    assert (
        result.text == "Done."
        and "Missing properties" in agents.server.requests[-1]["messages"][-1]["content"]
    )


async def test_groqs_usage_and_overflow_are_read(ask):
    counts = {"x_groq": {"usage": {"prompt_tokens": 7, "completion_tokens": 2}}}
    result = await ask("groq", HttpReply(events=[chunk({"content": "Hi."}), chunk(None, "stop", **counts)]))
    assert result.run.usage.total_tokens == 9
    too_long = refusal(400, message="Please reduce the length.", code="context_length_exceeded")
    assert (await ask("groq", READ, too_long, *["Done."] * 3)).text == "Done."


async def test_openrouter_gives_the_cause_and_the_cost(ask):
    raw = json.dumps({"error": {"message": "Unknown field."}})
    failed = await ask("openrouter", refusal(400, message="Provider returned error", metadata={"raw": raw}))
    assert "Unknown field" in failed.error.message
    counts = {"prompt_tokens": 7, "completion_tokens": 2, "cost": 0.25}
    result = await ask("openrouter", HttpReply(events=[chunk({"content": "Hi."}, "stop", usage=counts)]))
    assert result.run.usage.cost_usd == 0.25


@pytest.mark.parametrize("style", ["chat_completions", "responses"])
async def test_only_claude_is_marked_on_openrouter(agents, ask, style):
    for name in ("anthropic/claude-sonnet-5", "qwen/qwen3-32b"):
        await ask("openrouter", "Hi.", name=name, api_style=style)
    assert ["cache_control" in str(body) for body in agents.server.requests] == [True, False]


@pytest.mark.parametrize(("arguments", "is_whole"), [('{"file_path": "a"}', True), ('{"file_pa', False)])
async def test_done_without_a_reason_ends_a_stream_whose_calls_are_whole(ask, arguments, is_whole):
    calls = [{"index": 0, "id": "a", "function": {"name": "read_file", "arguments": arguments}}]
    stream = HttpReply(events=[chunk({"tool_calls": calls}), "[DONE]"])
    assert (await ask("openai", stream, "Done.")).run.model_steps == (2 if is_whole else 1)


async def test_any_server_that_wants_strict_turns_gets_them_from_then_on(agents, ask):
    (agents.workspace / "a.png").write_bytes(with_an_image("")[1].data)
    strict = refusal(400, message="Conversation roles must alternate user/assistant/user/assistant/...")
    result = await ask("openai", call("read_file", file_path="a.png"), strict, "Done.")
    roles = [message["role"] for message in agents.server.requests[-1]["messages"]]
    assert roles == ["system", "user", "assistant", "tool", "assistant", "user"]
    assert (await ask.runner.explain(result.run.run_id)).verified
    assert (await ask("openai", strict)).error.code == "role_order_rejected"


@pytest.mark.parametrize(
    ("vendor", "model", "sent"),
    [
        ("openai", {}, {"reasoning_effort": "xhigh"}),
        ("openai", {"api_style": "responses"}, {"reasoning": {"effort": "xhigh"}}),
        ("openrouter", {}, {"reasoning": {"effort": "xhigh"}}),
        ("groq", {}, {"reasoning_effort": "high"}),
        ("deepseek", {"reasoning_effort": "none"}, {"thinking": {"type": "disabled"}}),
        ("anthropic", {}, {"thinking": {"type": "adaptive"}, "output_config": {"effort": "xhigh"}}),
        (
            "anthropic",
            {"name": "claude-haiku-4-5", "max_tokens": 4000},
            {"thinking": {"type": "enabled", "budget_tokens": 3000}},
        ),
    ],
)
async def test_effort_is_translated(agents, ask, vendor, model, sent):
    await ask(vendor, "Hi.", **{"reasoning_effort": "xhigh"} | model)
    (body,) = agents.server.requests
    assert {
        key: body[key]
        for key in ("reasoning_effort", "reasoning", "thinking", "output_config")
        if key in body
    } == sent


@pytest.mark.parametrize(("model", "window"), [({}, 16_384), ({"context_window": 8000}, 8000)])
async def test_ollama_is_asked_for_the_window_that_is_budgeted(agents, ask, model, window):
    reply = {
        "model": "qwen3",
        "done": True,
        "done_reason": "stop",
        "message": {"role": "assistant", "content": "Hi."},
    }
    assert (await ask("ollama", HttpReply(body=reply), name="qwen3", **model)).text == "Hi."
    (body,) = agents.server.requests
    assert (body["options"]["num_ctx"], body["truncate"], body["shift"]) == (window, False, False)
    assert ask.runner.describe_configuration().input_budget_tokens == window * 3 // 4


async def test_a_reply_to_a_prompt_that_the_server_cut_is_not_believed(ask):
    cut = ModelReply(text="What task?", usage=Usage(input_tokens=4090, output_tokens=3))
    result = await ask("openai", READ, cut, *["Done."] * 3)
    assert result.text == "Done." and await refusals(ask.runner, "s") == ["context_overflow"]


async def test_a_task_that_the_server_always_cuts_fails_and_names_the_key(ask):
    cut = ModelReply(text="What task?", usage=Usage(input_tokens=4090, output_tokens=3))
    failed = await ask("openai", cut, cut, text="word " * 9000)
    assert "model.context_window" in failed.error.message


@pytest.mark.parametrize(
    "text", ["достопримечательность " * 900, "人工智能" * 2000, " " * 40_000 + "x"], ids=len
)
async def test_a_thrifty_tokenizer_is_not_taken_for_a_cut(agents, text):
    model = ScriptedModel(ModelReply(text="Done.", usage=Usage(input_tokens=3000)))
    assert (await agents.runner(model_client=model).start(text)).text == "Done."


@pytest.mark.parametrize(
    ("model", "keys", "budget"),
    [
        ({"name": "gpt-5.4-mini"}, {}, 96_000),
        ({"name": "unheard-of"}, {}, 96_000),
        ({"name": "gpt-4"}, {}, 6144),
        ({"name": "gpt-4", "max_tokens": 1000}, {}, 7192),
        ({"name": "gpt-4", "context_window": 40_000}, {}, 30_000),
        ({"name": "gpt-4"}, {"compaction": {"input_budget_tokens": 96_000}}, 96_000),
    ],
)
async def test_the_budget_follows_the_window_unless_it_is_set(agents, model, keys, budget):
    agents.declare(model=model, **keys)
    runner = agents.runner("Hi.")
    explained = await runner.explain((await runner.start("Go.")).run.run_id)
    assert runner.describe_configuration().input_budget_tokens == explained.steps[0].budget == budget


@pytest.mark.slow
async def test_claude_on_bedrock_is_sent_a_limit_and_a_mark(agents, ask, monkeypatch):
    monkeypatch.setenv("AWS_REGION_NAME", "us-east-1")
    monkeypatch.setenv("IRIS_PROVIDERS__AWS__LITELLM_PROVIDER", "bedrock")
    monkeypatch.setenv("IRIS_PROVIDERS__AWS__BASE_URL", agents.server.url)
    monkeypatch.setenv("IRIS_PROVIDER_API_KEYS__AWS", "a-bearer-token")
    agents.declare(model={"provider": "aws", "name": "us.anthropic.claude-sonnet-4-6", "base_url": None})
    await agents.runner(refusal(400, message="Enough.")).start("Go.")
    (body,) = agents.server.requests
    assert body["inferenceConfig"]["maxTokens"] > 4096 and "cachePoint" in body["messages"][0]["content"][-1]
