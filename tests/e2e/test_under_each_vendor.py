"""The loop's work, under each vendor's rules. No request may be refused, and each fits that vendor's SDK."""

import asyncio
import json
from functools import cache
from importlib import import_module

import pytest
from pydantic import TypeAdapter

from iris.harness import RunLimits
from iris.testing import ModelServer, call
from support.agents import FILE_TOOLS, never, until
from support.families import declare_family, delegate
from support.vendors import MODELS, noise, refusals, route, with_an_image

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive]

TYPES = {
    "anthropic": "anthropic.types.message_create_params:MessageCreateParamsStreaming",
    "groq": "groq.types.chat.completion_create_params:CompletionCreateParams",
    "cerebras": "cerebras.cloud.sdk.types.chat.completion_create_params:CompletionCreateParams",
    "mistral": "mistralai.client.models.chatcompletionstreamrequest:ChatCompletionStreamRequestTypedDict",
    "openai": "openai.types.chat.completion_create_params:CompletionCreateParamsStreaming",
}
READ = call("read_file", file_path="long.txt")


@pytest.fixture(params=[*MODELS, "anthropic litellm", "cerebras litellm", "mistral litellm"])
def vendor(request):
    return request.param.split()[0], "litellm" if " " in request.param else "auto"


@pytest.fixture
def model_server(vendor):
    with ModelServer(vendor=vendor[0]) as server:
        yield server


@pytest.fixture
def model(vendor, agents):
    (agents.workspace / "long.txt").write_text("A line with some words in it.\n" * 150)
    url = agents.server.url.removesuffix("/v1" if vendor[0] == "anthropic" else "")
    return route(vendor[0], agents.server, transport=vendor[1], api_style="chat_completions", base_url=url)


async def went_well(runner, *results):
    assert [result.error for result in results] == [None] * len(results) and await refusals(runner, "s") == []
    return all([(await runner.explain(result.run.run_id)).verified for result in results])


async def test_a_long_run_with_a_checklist_is_shortened_and_summarised(agents, model):
    agents.declare(
        model=model,
        tools={"builtin": ["file.read"]},
        todo={"enabled": True},
        compaction={"input_budget_tokens": 5000},
    )
    steps = [call("write_todos", todos=[{"text": "Read", "status": "done"}]), *[READ] * 8]
    runner = agents.runner(*[lambda body: steps.pop(0) if steps and "tools" in body else "Done."] * 40)

    first = await runner.start("Read.", session_id="s")
    assert await runner.compact("s")

    assert await went_well(runner, first, await runner.start("And?", session_id="s"))
    assert "context.trimmed" in [event.kind for event in await runner.list_events(first.run.run_id)]


async def test_images_come_from_the_user_and_from_results(agents, model):
    (agents.workspace / "a.png").write_bytes(noise())
    agents.declare(model=model, tools={"builtin": ["file.read"]})
    runner = agents.runner([call("read_file", file_path="a.png"), READ], "Noise.")
    assert await went_well(runner, await runner.start(with_an_image("Look."), session_id="s"))
    assert json.dumps(agents.server.requests[-1]).count("iVBORw0KGgo") == 2


async def test_a_subagent_works_for_it(agents, model):
    declare_family(agents, {"aide": {"model": model, "tools": {"builtin": ["file.read"]}}}, model=model)
    runner = agents.runner(delegate(), READ, "Read.", "Done.")
    assert (
        await went_well(runner, result := await runner.start("Go.", session_id="s"))
        and result.text == "Done."
    )


async def test_the_conversation_goes_on_after_a_cancel_a_spent_budget_and_a_new_tool(agents, model):
    agents.declare(model=model, tools={"builtin": ["file.read"]})
    runner = agents.runner(READ, never, READ, "Again.", "Done.")
    running = asyncio.create_task(runner.start("Read.", session_id="s", run_id="r"))
    await until(lambda: len(agents.server.requests) == 2)
    await runner.cancel("r")
    assert (await running).run.stop_reason == "cancelled"
    spent = await runner.start("Read.", session_id="s", limits=RunLimits(max_model_steps=1))
    retried = await runner.retry(spent.run.run_id)

    agents.declare(model=model, tools={"builtin": FILE_TOOLS})
    assert await went_well(runner, retried, await agents.runner().start("And?", session_id="s"))


async def test_it_takes_over_a_conversation_from_another_vendor(agents, model):
    with ModelServer(READ, "Read.", vendor="groq") as other:
        agents.declare(model=route("groq", other), tools={"builtin": ["file.read"]})
        await agents.runner().start("Read.", session_id="s")
    agents.declare(model=model, tools={"builtin": ["file.read"]})
    runner = agents.runner("Done.")
    assert await went_well(runner, await runner.start("And?", session_id="s"))
    assert "Let me see" not in str(agents.server.requests)


@cache
def _adapter(vendor):
    module, _, name = TYPES[vendor].partition(":")
    return TypeAdapter(getattr(import_module(module), name))


def _consumed(value):
    """pydantic checks an `Iterable` only as it is read, and drops the keys that it doesn't know."""
    if isinstance(value, dict):
        return {key: _consumed(item) for key, item in value.items()}
    return (
        [_consumed(item) for item in value]
        if hasattr(value, "__next__") or isinstance(value, list)
        else value
    )


@pytest.mark.parametrize("vendor", [(name, "auto") for name in TYPES], ids=TYPES)
async def test_requests_have_only_what_the_vendors_sdk_declares(agents, model, vendor):
    schema = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}}
    settings = {"max_tokens": 900, "reasoning_effort": "minimal", "tool_choice": {"name": "read_file"}}
    agents.declare(
        model=model | settings | {"response_format": {"name": "a", "schema": schema}},
        tools={"builtin": ["file.read"]},
    )
    runner = agents.runner(["Let me read.", READ, READ], "Not JSON.", '{"n": 1}')

    *_, result = [item async for item in runner.stream(with_an_image("Count."))]

    assert result.output == {"n": 1}
    for body in agents.server.requests:
        if vendor[0] == "mistral" and (output := body.get("response_format")):
            # Its SDK has another name for this one field.
            output["json_schema"]["schema_definition"] = output["json_schema"].pop("schema")
        assert _consumed(_adapter(vendor[0]).validate_python(body)) == body
