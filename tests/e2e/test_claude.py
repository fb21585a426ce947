"""Anthropic's rules for thinking, caching and bytes."""

import json
import subprocess

import pytest

from iris.harness import RunLimits
from iris.testing import HttpReply, ModelServer, call
from support.command_line import IRIS, environment
from support.vendors import refusals, route, with_an_image

pytestmark = pytest.mark.slow

READ = call("read_file", file_path="long.txt")
PLAN = call("write_todos", todos=[{"text": "Read", "status": "done"}])


@pytest.fixture
def model_server():
    with ModelServer(vendor="anthropic") as server:
        yield server


@pytest.fixture
def claude(agents):
    (agents.workspace / "long.txt").write_text("A line with some words in it.\n" * 40)

    def claude(*replies, model=None, **keys):
        address = route("anthropic", agents.server, base_url=agents.server.url.removesuffix("/v1"))
        agents.declare(model=address | (model or {}), **{"tools": {"builtin": ["file.read"]}} | keys)
        return agents.runner(*replies)

    return claude


def thinks(body):
    return [
        turn["content"][0]["type"] == "thinking" for turn in body["messages"] if turn["role"] == "assistant"
    ]


def message(*content, stop_reason="tool_use"):
    usage = {"input_tokens": 1, "output_tokens": 1}
    fields = {"id": "m", "type": "message", "role": "assistant", "model": "m", "usage": usage}
    return HttpReply(body=fields | {"content": list(content), "stop_reason": stop_reason})


async def test_thinking_goes_back_while_it_is_valid_and_only_then(agents, claude):
    runner = claude(READ, PLAN, READ, "Done.", todo={"enabled": True})
    result = await runner.start("Read.", session_id="s")

    # The third was thought beside a checklist, which stood in that request alone.
    assert thinks(agents.server.requests[-1]) == [True, True, False] and await refusals(runner, "s") == []
    step = await runner.explain(result.run.run_id, 3)
    sent = [bool(m.provider_state) for m in step.request.messages if m.role == "assistant"]
    assert step.verified and sent == [True, True, False]


async def test_thinking_that_is_refused_all_the_same_is_dropped_on_the_record(agents, claude):
    await claude(READ, "Read.").start("Read.", session_id="s")
    # This changes what the vendor sees, where Iris doesn't look.
    runner = claude(READ, "Done.", model={"name": "claude-sonnet-4-6"}, system="Another.")

    result = await runner.start("And?", session_id="s", limits=RunLimits(max_model_steps=2))

    assert result.text == "Done." and await refusals(runner, "s") == ["reasoning_rejected"]
    assert thinks(agents.server.requests[-1]) == [False, False, True]
    explained = await runner.explain(result.run.run_id)
    repairs = [event.repair for event in explained.timeline if event.kind == "context.trimmed"]
    assert explained.verified and repairs == ["Earlier reasoning is left out."]


async def test_blocks_go_back_in_their_order_and_masked(agents, claude, monkeypatch):
    monkeypatch.setenv("IRIS_API_KEY", key := "planted-key-123")
    hidden = {"type": "redacted_thinking", "data": "x"}
    use = {"type": "tool_use", "id": "a", "name": "read_file", "input": {"file_path": "账"}}
    blocks = [hidden, {"type": "text", "text": "One, "}, hidden, use, {"type": "text", "text": "二."}]
    runner = claude(
        message(*blocks), message(hidden, {"type": "text", "text": key}, use | {"id": "b"}), "Done."
    )
    await runner.start("Go.", run_id="r")
    assert agents.server.requests[-1]["messages"][1]["content"] == blocks
    assert key not in f"{agents.server.requests}{await runner.list_events('r')}"
    assert agents.server.headers[0]["x-api-key"] == key and agents.server.paths[0] == "/v1/messages"


async def test_a_conversation_that_began_through_litellm_goes_on_with_its_thinking(agents, claude):
    await claude(READ, "Read.", model={"transport": "litellm"}).start("Read.", session_id="s")
    runner = claude("Done.")
    assert (await runner.start("And?", session_id="s")).text == "Done."
    first_try = agents.server.requests[2]
    assert thinks(first_try) == [True, True] and "long.txt" in str(agents.server.requests[-1])


@pytest.mark.parametrize("transport", ["auto", "litellm"])
async def test_most_of_a_run_with_a_checklist_is_read_from_the_cache(claude, transport):
    runner = claude(PLAN, *[READ] * 38, "Done.", todo={"enabled": True}, model={"transport": transport})
    usage = (await runner.start("Read.")).run.usage
    assert usage.cached_tokens > 0.9 * usage.input_tokens and usage.cache_write_tokens > 0


async def test_a_step_of_many_calls_still_finds_the_cache(claude):
    runner = claude([READ] * 4, [READ] * 12, "Done.")
    await runner.start("Read.", run_id="r")
    _, second, third = (
        event.usage for event in await runner.list_events("r") if event.kind == "model.replied"
    )
    assert third.cached_tokens == second.input_tokens


async def test_caching_can_be_turned_off_and_a_summary_is_never_marked(agents, claude):
    await claude(READ, "Read.", model={"prompt_cache": False}).start("Read.", session_id="s")
    assert await claude("A summary.").compact("s") and "cache_control" not in str(agents.server.requests)


async def test_old_images_make_way_when_a_request_is_too_large(agents, claude):
    agents.server.max_request_bytes = 130_000
    runner = claude(*["Seen."] * 5)
    for number in range(4):
        assert (await runner.start(with_an_image(str(number), 100), session_id="s")).text == "Seen."
    assert await refusals(runner, "s") == ["request_too_large"]
    assert 1 <= json.dumps(agents.server.requests[-1]).count("iVBOR") <= 2

    assert (await runner.start(with_an_image("Huge.", 300), session_id="s")).run.stop_reason == "failed"
    agents.server.add(*["Seen."] * 5)
    assert (await runner.start("Just text.", session_id="s")).text == "Seen."


async def test_images_are_budgeted_before_the_vendor_has_to_refuse(agents, claude):
    runner = claude(*["Seen."] * 8, session={"backend": "none"})
    for number in range(8):
        await runner.start(with_an_image(str(number), 1050), session_id="s")
    assert len(agents.server.requests) == 8 and await refusals(runner, "s") == []


@pytest.mark.parametrize("transport", ["auto", "litellm"])
@pytest.mark.parametrize("reason", ["schema_enforcement_failed", "of_the_future"])
async def test_no_call_runs_after_a_stop_that_is_not_known_to_be_fine(agents, claude, transport, reason):
    use = {"type": "tool_use", "id": "a", "name": "read_file", "input": {"file_path": "long.txt"}}
    model = {"transport": transport, "max_tokens": 100, "provider_options": {"num_retries": 0}}
    result = await claude(message(use, stop_reason=reason), model=model).start("Go.")
    assert (
        result.run.stop_reason == "failed" and reason in result.error.message and not result.assistant_message
    )


@pytest.mark.parametrize("transport", ["auto", "litellm"])
async def test_a_long_reply_is_streamed_underneath(agents, claude, transport):
    assert (await claude("Done.", model={"transport": transport}).start("Go.")).text == "Done."
    assert (agents.server.requests[0]["stream"], agents.server.requests[0]["max_tokens"]) == (True, 128_000)


@pytest.mark.parametrize("transport", ["auto", "litellm"])
async def test_a_setting_that_the_model_refuses_is_named_by_its_yaml_key(claude, transport):
    refusal = HttpReply(
        status=400, body={"error": {"message": "`temperature` is deprecated for this model."}}
    )
    result = await claude(refusal, model={"transport": transport, "temperature": 0.2}).start("Go.")
    assert "Remove model.temperature" in result.error.message and "drop_params" not in result.error.message


async def test_configured_betas_join_those_that_litellm_needs(agents, claude, monkeypatch):
    monkeypatch.setenv("IRIS_PROVIDERS__ANTHROPIC__HEADERS", '{"anthropic-beta": "mine-1, mine-2"}')
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    model = {"transport": "litellm", "response_format": {"name": "a", "schema": schema}}
    await claude('{"n": 1}', model=model, tools={}).start("Go.")
    betas = agents.server.headers[0]["anthropic-beta"].split(",")
    assert betas[-2:] == ["mine-1", "mine-2"] and betas[:-2]


@pytest.mark.parametrize("vendor", ["anthropic", "deepseek"])
def test_neither_litellm_nor_the_price_list_is_imported_by_a_second_start(agents, vendor):
    path = agents.declare(model=route(vendor, agents.server))
    variables = environment(PYTHONPROFILEIMPORTTIME="1", XDG_CACHE_HOME=str(agents.folder))
    agents.server.add("One.", "Two.")
    first, second = (
        subprocess.run([*IRIS, "run", path, "Go."], env=variables, capture_output=True, text=True)
        for _ in range(2)
    )
    assert "litellm" not in first.stderr and "genai_prices" in first.stderr
    assert "genai_prices" not in second.stderr and " tokens · " in second.stderr.splitlines()[-1]
