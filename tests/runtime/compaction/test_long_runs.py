import asyncio
from contextlib import aclosing
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from iris import tool
from iris.harness import ContextCompacted, ContextTrimmed, ModelReplied, RunLimits
from iris.store import InMemoryStore, SQLiteStore
from iris.testing import call
from iris_runtime.context.tokens import estimate_messages
from support.long_runs import (
    TASKS,
    Worker,
    body_of,
    is_summary,
    long_runner,
    page_text,
    provider_tokens,
    read_back,
)

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive]

STEPS = 2000


@pytest.mark.parametrize("language", ["en", "zh"])
async def test_two_thousand_steps_on_eight_thousand_tokens(tmp_path, language):
    task, sizes, extends, before = TASKS[language], [], [], [b"-"]

    def watch(request):
        sizes.append(provider_tokens(request))
        if not is_summary(request) and len(extends) <= STEPS:
            assert [message.text for message in request.messages].count(task) == 1
            extends.append(body_of(request).startswith(before[0]))
            before[0] = body_of(request).removesuffix(b"]}")

    model = Worker(STEPS, summary=page_text(96, language), watch=watch)
    async with aclosing(SQLiteStore(tmp_path / "db")) as store:
        runner = long_runner(model, language=language, store=store)
        result = await runner.start(task, session_id="s", run_id="r", limits=RunLimits(max_model_steps=3000))
        assert (result.text, result.run.model_steps) == ("done", STEPS + 1)

        explained = await runner.explain("r")
        assert explained.verified and len(explained.steps) == STEPS + 1
        assert max(step.tokens for step in explained.steps) <= 8000
        assert (await runner.replay("r")).same

        changes = [
            e for e in explained.timeline if isinstance(e, ContextTrimmed | ContextCompacted | ModelReplied)
        ]
        after_a_trim = {b.step for a, b in pairwise(changes) if a.kind != b.kind == "model.replied"}
        assert {step for step, same in enumerate(extends) if not same} <= {0, *after_a_trim}
        assert len(after_a_trim) < STEPS / 6 and len(model.summaries) > 10

        restarted = long_runner(model, language=language, store=store)
        for number in (0, 5, 96, 1000, STEPS - 1):
            assert await read_back(restarted, model, "s", f"m{2 + 2 * number}") == page_text(number, language)
        model.add(call("context_search", query="page-1234-ends"))
        await restarted.start("Find it.", session_id="s")
        assert model.last_result.text.startswith("[m2470, result of page, offset ")
    assert max(sizes) <= 8000


SIZES = st.one_of(st.integers(0, 300), st.integers(0, 6000), st.just(60_000))
CALLS = st.lists(st.tuples(st.integers(0, 2000), SIZES), min_size=1, max_size=5)
RUNS = st.lists(
    st.tuples(st.integers(1, 250), st.lists(CALLS, max_size=6), st.booleans()), min_size=1, max_size=4
)


@settings(derandomize=True, deadline=None, max_examples=80, database=None)
@given(
    RUNS,
    st.integers(1500, 9000),
    st.sampled_from("a字"),
    st.fixed_dictionaries(
        {
            "enabled": st.booleans(),
            "preserve_recent_tool_groups": st.integers(0, 4),
            "old_result_preview_chars": st.sampled_from([0, 100, 512, 5000]),
        }
    ),
)
def test_any_history_on_any_budget_is_sent_in_whole_groups_and_within_it(runs, budget, letter, policy):
    @tool(capabilities=["read"])
    async def make(padding: str, size: int):
        return letter * size

    async def scenario():
        store, task = InMemoryStore(), ""

        def watch(request):
            assert estimate_messages(request.messages) <= budget
            assert is_summary(request) or task in [message.text for message in request.messages]

        model = Worker(summary=letter * 9000, watch=watch, count=lambda request: 0)
        for number, (length, steps, compacts) in enumerate(runs):
            runner = long_runner(model, budget, keys={"context_policy": policy}, store=store, tools=[make])
            model.add(
                *([call("make", padding=letter * p, size=size) for p, size in calls] for calls in steps)
            )
            result = await runner.start(task := f"{number}{letter * length}", session_id="s")
            assert (result.text, result.error) == ("done", None)
            explained = await runner.explain(result.run.run_id)
            assert explained.verified and all(step.tokens <= budget for step in explained.steps)
            if compacts:
                await runner.compact("s")
        stored = await runner.get_messages("s")
        assert len(stored) == sum(2 + len(steps) + sum(map(len, steps)) for _, steps, _ in runs)

    asyncio.run(scenario())
