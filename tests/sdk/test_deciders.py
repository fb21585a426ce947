import json
import re
import sys

import pytest
import yaml

from iris import IrisConfigError, tool
from iris.agents import ModelConfig, ObservabilityConfig
from iris.ports import Ranking
from iris.testing import DeciderContract, HttpReply, ScriptedModel, call
from iris_clock import SystemClock
from iris_domain.cleaning import Cleaner
from iris_domain.words import words_of
from iris_runtime.model.decider import ModelDecider
from iris_runtime.model.retries import ModelCaller
from iris_runtime.tracing.tracer import Tracer
from support.agents import never, tool_results
from support.availability import require_opt_in

DESCRIPTIONS = {
    "send_email": "Deliver a written message to someone's inbox.",
    "get_forecast": "Get the weather outlook for a city.",
    "convert": "Exchange money between currencies.",
    **{f"report_{n}": f"Print sales report number {n}." for n in range(300)},
}
TOOLS = [
    tool(name=name, description=text, deferred=True)(lambda: "ran") for name, text in DESCRIPTIONS.items()
]
NEED = "will it rain tomorrow"
SEARCH = call("tool_search", queries=[NEED])


def picks_the_weather(prompt):
    return f"I choose: {json.dumps([int(n) for n in re.findall(r'(?m)^([0-9]+)[.] .*weather', prompt)])}"


@pytest.fixture
def search(agents):
    async def result(decision, *replies, budget=96_000, **injected):
        if decision is not None:
            (agents.folder / "decision.yaml").write_text(
                yaml.safe_dump({"tools": {"discovery": True}} | decision)
            )
        agents.declare(
            decision=None if decision is None else {"path": "decision.yaml"},
            context_policy={"deferred_tools": True},
            compaction={"input_budget_tokens": budget},
        )
        runner = agents.runner(SEARCH, *replies, "done", tools=TOOLS, **injected)
        finished = await runner.start("go")
        return (await tool_results(runner, finished))[0], finished.run, runner.describe_configuration()

    return result


class TestModelDecider(DeciderContract):
    @pytest.fixture
    def decider(self, agents):
        model = ScriptedModel(*[lambda request: picks_the_weather(request.messages[0].text)] * 9)
        caller = ModelCaller(
            model,
            ModelConfig(provider="p", name="m"),
            SystemClock(),
            Cleaner(),
            Tracer(None, ObservabilityConfig(), Cleaner()),
        )
        return ModelDecider(caller, agents.runner().service.agent.prompts, 1000)


async def test_without_a_decider_words_must_match(search):
    assert "No tool matches" in (await search(None))[0].text
    assert "No tool matches" in (await search({"provider": "model", "tools": {}}))[0].text


@pytest.mark.local_model
async def test_the_real_embedding_model_finds_a_tool_that_shares_no_word_with_the_request(search):
    require_opt_in("RUN_MODEL_TESTS", "it downloads a sentence model")
    assert not set(words_of(NEED)) & set(words_of(f"get_forecast {DESCRIPTIONS['get_forecast']}"))
    result, _, described = await search({"provider": "embedding", "timeout_seconds": 120})
    assert result.text.startswith("get_forecast: ")
    assert ("decider", "iris_embeddings.EmbeddingDecider") in [
        (d.kind, d.type_name) for d in described.dependencies
    ]


@pytest.mark.usefixtures("either_protocol")
async def test_a_named_chat_model_ranks_in_batches_that_fit_and_its_tokens_count(agents, search):
    def reply(request):
        messages = request.get("input") or request["messages"]
        return "done" if "tools" in request else picks_the_weather(messages[0]["content"])

    result, run, described = await search(
        {"provider": "model", "model": "openai/small"}, *[reply] * 9, budget=3000
    )
    asked = [request for request in agents.server.requests if request["model"] == "small"]
    assert result.text == "get_forecast: Get the weather outlook for a city." and len(asked) == 4
    assert max(len(json.dumps(request)) for request in asked) < 3000 * 4
    assert run.usage.total_tokens == 15 * len(agents.server.requests)
    assert "decision" in [document.kind for document in described.source_documents]


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        ("The weather one.", "no list of candidates"),
        ("[2, 999]", "no list of candidates"),
        (HttpReply(status=400, body={"error": {"message": "Refused."}}), "Refused."),
    ],
)
async def test_a_deciders_failure_is_an_error_result(search, reply, why):
    result, run, _ = await search({"provider": "model"}, reply)
    assert result.is_error and why in result.text and run.stop_reason == "completed"


async def test_an_injected_decider_replaces_the_configured_one_and_has_its_time_limit(search):
    class Fixed:
        async def rank(self, query, candidates, limit):
            return Ranking(keys=("convert",))

    class Slow:
        async def rank(self, query, candidates, limit):
            await never()

    result, _, described = await search(None, decider=Fixed())
    assert result.text.startswith("convert")
    assert {d.kind: d.origin for d in described.dependencies}["decider"] == "injected"
    result, *_ = await search({"provider": "embedding", "timeout_seconds": 0.05}, decider=Slow())
    assert result.is_error and "within 0.05 s" in result.text


@pytest.mark.parametrize(
    ("decision", "error"),
    [
        ({"provider": "embeding"}, r"decision.yaml:1: provider: .*Did you mean 'embedding'"),
        ({"provider": "model", "model": "small"}, "decision.yaml:1: model: must be written provider/name"),
        ({"provider": "model", "model": "anthropic/small"}, "no API key for 'anthropic'"),
        ({"provider": "embedding"}, "uv sync --extra embeddings"),
    ],
)
async def test_a_decider_that_could_not_work_stops_the_run_before_it_starts(
    agents, search, monkeypatch, decision, error
):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(IrisConfigError, match=error):
        await search(decision)
    assert agents.server.requests == []
