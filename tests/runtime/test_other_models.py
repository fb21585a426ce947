"""Fallbacks, and a model for one run."""

import socket

import pytest

from iris import tool
from iris.exceptions import IrisConfigError, IrisInputError, IrisRunStateError
from iris.harness import Approve, RunLimits
from iris.testing import HttpReply, ModelServer, call
from support.agents import FastClock, answer
from support.command_line import iris
from support.vendors import route

DOWN = HttpReply(status=503)
LOOK = tool(name="look")(lambda: "Seen.")
PAY = tool(name="pay", approval=True)(lambda: "Paid.")
CLAUDE = "anthropic/claude-sonnet-5-5"


@pytest.fixture
def claude():
    with ModelServer(vendor="anthropic") as server:
        yield server


async def askers(runner, result):
    explained = await runner.explain(result.run.run_id)
    assert explained.verified
    return [step.model for step in explained.steps]


@pytest.mark.parametrize(
    "failure", [[DOWN] * 3, [HttpReply(status=402)], [HttpReply(status=429, headers={"retry-after": "999"})]]
)
async def test_the_next_model_takes_over_for_the_rest_of_the_run(agents, claude, failure):
    agents.declare(model={"fallbacks": [route("anthropic", claude)]})
    runner = agents.runner(*failure, "Mine.", tools=[LOOK], clock=FastClock())
    claude.add(call("look"), "Claude's.")

    result = await runner.start("Go.", session_id="s", limits=RunLimits(max_model_steps=2))

    assert result.text == "Claude's." and await askers(runner, result) == ["openai/test", CLAUDE, CLAUDE]
    assert (await runner.replay(result.run.run_id)).same and CLAUDE in iris(
        "explain", agents.path, result.run.run_id
    ).stdout
    assert (await runner.start("Again.", session_id="s")).text == "Mine."
    assert "Let me see" not in str(agents.server.requests)


async def test_each_is_tried_once_and_the_last_error_is_the_runs(agents):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        closed = f"http://127.0.0.1:{unused.getsockname()[1]}"
    agents.declare(
        model={"fallbacks": [{"provider": "mine", "name": "gone", "base_url": closed}, "openai/second"]}
    )
    runner = agents.runner(*[DOWN] * 6, clock=FastClock())
    result = await runner.start("Go.")
    assert result.error.code == "model_server_error"
    assert await askers(runner, result) == ["openai/test", "mine/gone", "openai/second"]


async def test_a_request_that_is_wrong_goes_to_no_other(agents, claude):
    agents.declare(model={"fallbacks": [route("anthropic", claude)]})
    assert (await agents.runner(HttpReply(status=400)).start("Go.")).error and claude.requests == []


async def test_no_key_header_or_setting_crosses_to_another_vendor(agents, claude, monkeypatch):
    monkeypatch.setenv("IRIS_API_KEY", "planted-for-all")
    monkeypatch.setenv("IRIS_PROVIDERS__OPENAI__HEADERS", '{"x-team": "planted-header"}')
    own = {
        "temperature": 0.5,
        "provider_options": {"num_retries": 0, "extra_body": {"user": "planted-field"}},
    }
    agents.declare(model=own | {"fallbacks": [route("anthropic", claude)]})
    claude.add("Hi.")
    assert (await agents.runner(DOWN, api_key="planted-by-host").start("Go.")).text == "Hi."
    assert "planted" not in f"{claude.requests}{claude.headers}" and "temperature" not in claude.requests[0]


async def test_a_fallback_has_its_own_budget_and_writes_summaries_too(agents):
    agents.declare(model={"fallbacks": ["openai/gpt-4"]})
    runner = agents.runner(*[DOWN] * 3, "Hi.", *[DOWN] * 3, "A summary.", clock=FastClock())
    result = await runner.start("Go.", session_id="s")
    assert [step.budget for step in (await runner.explain(result.run.run_id)).steps] == [96_000, 6144]
    assert "A summary." in (await runner.compact("s")).summary


async def test_a_fallback_that_could_not_work_is_found_before_it_is_needed(agents):
    agents.declare(model={"fallbacks": [CLAUDE]})
    with pytest.raises(IrisConfigError, match="no API key for 'anthropic'"):
        await agents.runner().start("Go.")
    agents.declare(model={"fallbacks": ["antropic/claude"]})
    with pytest.raises(
        IrisConfigError, match=r"agent\.yaml:\d+: model\.fallbacks\.0\.provider: .*'anthropic'"
    ):
        agents.runner()


def test_a_fallbacks_credentials_are_not_described(agents):
    other = {"provider": "mine", "name": "m", "base_url": "https://me:planted@example.com/v1"}
    agents.declare(
        model={"fallbacks": [other | {"provider_options": {"extra_body": {"api_key": "planted-in-body"}}}]}
    )
    described = agents.runner().describe_configuration()
    assert "planted" not in described.model_dump_json()
    assert described.fallback_endpoints[0].base_url == "https://example.com/v1"


async def test_a_run_keeps_the_model_that_it_chose(agents, backend, claude, monkeypatch):
    agents.declare()
    monkeypatch.setenv("IRIS_PROVIDERS__ANTHROPIC__BASE_URL", claude.url)
    claude.add(call("pay"), "Paid.")
    waiting = await agents.runner(tools=[PAY]).start("Pay.", run_id="r", model=CLAUDE)
    runner = agents.runner("Mine.", tools=[PAY])

    monkeypatch.delenv("IRIS_PROVIDERS__ANTHROPIC__BASE_URL")
    with pytest.raises(IrisRunStateError, match=r"Nothing was changed\. There is no API key for 'anthropic'"):
        await answer(agents.runner(tools=[PAY]), waiting, Approve())
    result = await answer(runner, waiting, Approve())

    assert result.run.model == CLAUDE and await askers(runner, result) == [CLAUDE] * 2
    assert (await runner.start("Go.")).text == "Mine."
    with pytest.raises(IrisRunStateError, match="another model"):
        await runner.start("Pay.", run_id="r")


@pytest.mark.parametrize(
    ("model", "error"), [("claude", IrisInputError), ("nobody/m", IrisConfigError), (CLAUDE, IrisConfigError)]
)
async def test_a_model_that_can_not_be_asked_starts_no_run(agents, model, error):
    with pytest.raises(error):
        await (runner := agents.runner()).start("Go.", model=model)
    assert await runner.list_runs() == []
