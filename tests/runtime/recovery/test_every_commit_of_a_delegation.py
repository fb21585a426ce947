"""Kill a delegation, whose child needs approval, before and after each commit of parent and child."""

from collections import Counter
from contextlib import aclosing

import pytest

from iris.harness import RunReader
from iris.store import InMemoryStore
from iris.testing import call
from support.backends import every_commit
from support.crashes import Killed, MortalStore, check_run, continue_run, unknown_calls
from support.families import FamilyModel, declare_family, delegate, last_result
from support.stores import WrappedStore

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive]

COMMITS = 21
TOOLS = """
from iris import tool
from iris.tools import ToolContext

@tool(approval=True)
async def pay(euros: int, context: ToolContext):
    with (context.workspace / "effects").open("a") as file:
        print(context.call_id, file=file)
    return f"paid {euros}"
"""


@pytest.fixture
def runner_on(agents):
    (agents.folder / "paying.py").write_text(TOOLS)
    (agents.workspace / "effects").touch()
    tools = {"builtin": ["human.ask"], "python": {"functions": ["paying:pay"]}}
    declare_family(agents, {"clerk": {"tools": tools}})
    model = FamilyModel(
        parent=[delegate(), last_result],
        clerk=[call("pay", euros=500), call("ask_question", question="Why?"), "done"],
    )
    return lambda store: agents.runner(store=store, model_client=model)


async def events_by_run(store):
    reader = RunReader(store)
    return {
        run.run_id: await reader.list_events(run.run_id) for run in await reader.list_runs(subagents=True)
    }


async def test_the_cases_below_cover_every_commit(runner_on):
    store = WrappedStore(InMemoryStore())
    assert (await continue_run(runner_on(store), "stop")).text == "done"
    assert len(store.appends) == COMMITS


@every_commit(COMMITS, ["stop", "report", "cancel"])
async def test_recovery_enters_the_same_child_and_repeats_nothing(
    agents, runner_on, backend, commit, after, ending
):
    async with aclosing(backend.durable()) as store:
        with pytest.raises(Killed):
            await continue_run(runner_on(MortalStore(store, commit, after)), "stop")
        committed, runner = await events_by_run(store), runner_on(store)
        if ending == "cancel" and committed:
            result = await runner.cancel("r")
        else:
            result = await continue_run(runner, ending.replace("cancel", "stop"))
            unknown = any(map(unknown_calls, committed.values()))
            assert result.run.stop_reason == (
                "outcome_unknown" if unknown and ending == "stop" else "completed"
            )

        effects, runs = (
            Counter((agents.workspace / "effects").read_text().split()),
            await events_by_run(store),
        )
        assert len(runs) <= 2 and effects.total() <= 1
        for run_id, events in runs.items():
            assert events[: len(committed.get(run_id, []))] == committed.get(run_id, [])
            assert events[-1].kind == "run.finished" and events[-1].at <= result.run.finished_at
            if run_id != "r":
                check_run(events, effects)
        asked = [
            event.interaction.interaction_id for event in runs["r"] if event.kind == "interaction.requested"
        ]
        assert len(set(asked)) == len(asked), "a person was asked twice"
        replies = sum(event.kind == "model.replied" for events in runs.values() for event in events)
        assert result.run.usage.total_tokens == 15 * replies
