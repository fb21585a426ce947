"""What runs cost, and the limit on that."""

import json
import random
from datetime import UTC, datetime, timedelta

import genai_prices
import pytest
import yaml
from genai_prices.data import providers

from iris import tool
from iris.exceptions import IrisConfigError
from iris.harness import Approve, RunLimits, Usage
from iris.ports import ModelReply
from iris.testing import ScriptedModel, call
from iris_catalog import look_up
from support.agents import answer
from support.command_line import iris
from support.families import FamilyModel, declare_family, delegate

# A scripted reply has 10 tokens in and 5 out, and so costs a dollar.
A_DOLLAR = {"prices": {"input": 50_000, "output": 100_000}}
PAY = tool(name="pay", approval=True)(lambda: "Paid.")
LOOK = tool(name="look")(lambda: "Seen.")


@pytest.mark.parametrize("vendor", ["openai", "anthropic", "deepseek", "gemini", "mistral"])
def test_a_kept_price_gives_what_the_library_does(vendor, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    chance, compared = random.Random(vendor), 0
    (provider,) = (one for one in providers if one.id == {"gemini": "google"}.get(vendor, vendor))
    for name in (model.id for model in provider.models if model.is_match(model.id)):
        # The second answer comes from the disk.
        _, facts = (look_up.__wrapped__(vendor, name) for _ in range(2))
        for _ in range(5 if facts.tariffs else 0):
            plain, read, written, output = (chance.randrange(150_000) for _ in range(4))
            at = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=chance.randrange(600_000))
            counts = {
                "input_tokens": plain + read + written,
                "output_tokens": output,
                "cache_write_tokens": written,
            }
            theirs = genai_prices.calc_price(
                genai_prices.Usage(**counts, cache_read_tokens=read),
                name,
                provider_id=provider.id,
                genai_request_timestamp=at,
            )
            assert facts.cost(Usage(**counts, cached_tokens=read), at) == pytest.approx(
                float(theirs.total_price)
            )
            compared += 1
    assert compared >= 10


def test_a_damaged_or_unwritable_cache_changes_no_answer(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    facts = look_up.__wrapped__("openai", "gpt-4")
    (kept,) = tmp_path.rglob("*.json")
    kept.write_text("[8192, nu")
    assert look_up.__wrapped__("openai", "gpt-4") == facts and facts.window == 8192
    monkeypatch.setenv("XDG_CACHE_HOME", str(kept))
    assert look_up.__wrapped__("openai", "gpt-4") == facts


async def test_each_kind_of_token_has_its_price_and_a_cost_stays_as_it_was_recorded(agents):
    agents.declare(model={"prices": {"input": 2, "output": 10, "cache_read": 0.1, "cache_write": 2.5}})
    usage = Usage(input_tokens=100, cached_tokens=50, cache_write_tokens=20, output_tokens=10)
    await agents.runner(ModelReply(text="Hi.", usage=usage)).start("Go.", run_id="r")
    agents.declare(model=A_DOLLAR)
    assert (await agents.runner().get_run("r")).usage == usage.model_copy(update={"cost_usd": 215e-6})


async def test_an_unknown_price_is_none_and_makes_a_sum_unknown(agents):
    assert (await agents.runner("Hi.").start("Go.")).run.usage.cost_usd is None
    known, unknown = Usage(input_tokens=1, cost_usd=0.5), Usage(input_tokens=1)
    assert [(known + other).cost_usd for other in (known, unknown, Usage())] == [1, None, 0.5]
    assert (Usage() + known).cost_usd == 0.5 and (Usage() + Usage()).cost_usd is None


async def test_the_limit_holds_across_resumes(agents, backend):
    agents.declare(model=A_DOLLAR)
    waiting = await agents.runner(call("pay"), call("look"), tools=[PAY, LOOK]).start(
        "Go.", limits=RunLimits(max_cost_usd=1.5)
    )
    result = await answer(agents.runner(tools=[PAY, LOOK]), waiting, Approve())
    assert (result.run.stop_reason, result.run.usage.cost_usd) == ("budget_exhausted", 2)
    assert "$2, and its limit is $1.5" in result.error.message


async def test_the_limit_holds_on_a_server_that_counts_nothing(agents):
    agents.declare(model=A_DOLLAR)
    model = ScriptedModel(*[ModelReply(tool_calls=(call("look"),))] * 9)
    result = await agents.runner(model_client=model, tools=[LOOK]).start(
        "Go.", limits=RunLimits(max_cost_usd=1)
    )
    assert (result.run.stop_reason, len(model.requests)) == ("budget_exhausted", 1)


async def test_a_subagent_spends_only_what_is_left(agents):
    priced = {"provider": "openai", "name": "child"} | A_DOLLAR
    declare_family(agents, {"aide": {"model": priced, "tools": {"builtin": ["file.list"]}}}, model=A_DOLLAR)
    runner = agents.runner(
        model_client=FamilyModel(parent=[delegate(), "done"], aide=[call("list_files")] * 9)
    )

    result = await runner.start("Go.", session_id="s", limits=RunLimits(max_cost_usd=3))

    assert (result.run.stop_reason, result.run.usage.cost_usd) == ("budget_exhausted", 3)
    sums = {
        by: {t.key: t.usage.cost_usd for t in await runner.sum_usage(by)} for by in ("model", "conversation")
    }
    assert sums == {"model": {"openai/child": 2, "openai/test": 1}, "conversation": {"s": 3}}


async def test_summaries_and_deciders_count(agents):
    (agents.folder / "decision.yaml").write_text(
        yaml.safe_dump({"provider": "model", "memory": {"recall": True}})
    )
    agents.declare(
        model=A_DOLLAR,
        decision={"path": "decision.yaml"},
        memory={"enabled": True},
        compaction={"input_budget_tokens": 3000},
        context_policy={"enabled": False},
    )
    steps, asides = (
        [call("memory_search", query="a"), *[call("page")] * 4, "Done."],
        {"decision": "[1]", "compaction": "So far."},
    )
    model = ScriptedModel(*[lambda request: asides.get(request.metadata.get("purpose")) or steps.pop(0)] * 30)
    runner = agents.runner(model_client=model, tools=[tool(name="page")(lambda: "A line. " * 400)])
    await runner.memory.add("A fact.")

    result = await runner.start("Go.", limits=RunLimits(max_cost_usd=99))

    assert {request.metadata.get("purpose") for request in model.requests} == {None, *asides}
    assert result.run.usage.cost_usd == len(model.requests) == (await runner.sum_usage())[0].known_cost_usd


@pytest.mark.parametrize("unpriced", ["own", "fallback", "child"])
async def test_a_limit_with_any_price_unknown_is_an_error_before_any_request(agents, unpriced):
    model = (
        {}
        if unpriced == "own"
        else A_DOLLAR | {"fallbacks": ["openai/other"] if unpriced == "fallback" else []}
    )
    declare_family(
        agents, {"aide": {"model": "openai/child" if unpriced == "child" else "openai/gpt-4"}}, model=model
    )
    runner = agents.runner()
    with pytest.raises(
        IrisConfigError, match=r"price of openai/(test|other|child) is unknown\. Set model\.prices"
    ):
        await runner.start("Go.", limits=RunLimits(max_cost_usd=1))
    assert agents.server.requests == await runner.list_runs() == []


def test_the_command_line_shows_it_limits_it_and_sums_it(agents):
    path = agents.declare(model=A_DOLLAR, tools={"builtin": ["file.list"]})
    agents.server.add(call("list_files"), "Hi.", "Free.")
    done = iris("run", path, "Go.", "--max-cost", "0.5", "--run-id", "r")
    assert done.returncode == 1 and "15 tokens · $1.00" in done.stderr and "iris retry" in done.stderr
    assert "$1.00" in iris("runs", path).stdout and "5 out · $1.00" in iris("explain", path, "r").stdout
    assert "$1.00" in iris("chat", path, stdin=b"Hello.\n").stderr
    assert iris("run", path, "Go.", "--model", "openai/other", "--max-cost", "1").returncode == 2
    iris("run", path, "Go.", "--model", "openai/other")

    assert "total 30 0 15 $2.00 + unknown" in " ".join(iris("usage", path).stdout.split())
    by_model = json.loads(iris("usage", agents.database, "--by", "model", "--json").stdout)
    assert {row["key"]: row["usage"]["cost_usd"] for row in by_model} == {
        "openai/other": None,
        "openai/test": 2,
    }
    assert json.loads(iris("usage", path, "--since", "2999-01-01", "--json").stdout) == []
    assert all(iris("run", path, "Go.", "--max-cost", bad).returncode == 2 for bad in ("0", "nan"))
