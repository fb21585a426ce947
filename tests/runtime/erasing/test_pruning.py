from datetime import UTC, datetime, timedelta

import pytest

from iris.exceptions import IrisInputError
from iris.harness import AgentRunRequest
from iris.testing import call
from iris_runtime.features.checklists import Checklists
from support.agents import FastClock
from support.learning import Learner

CUTOFF = datetime.now(UTC) - timedelta(days=90)
ASKS = {"tools": {"builtin": ["human.ask"]}}


def long_ago(agents, *steps, **keys):
    agents.declare(**keys)
    clock = FastClock()
    clock.skipped = timedelta(days=-100)
    return agents.runner(model_client=Learner(*steps), clock=clock)


async def test_it_takes_only_idle_conversations(agents, keeper):
    old = long_ago(agents, call("ask_question", question="Which?"), **ASKS)
    await old.start("go", session_id="waiting")
    await old.enqueue(AgentRunRequest(input="go", session_id="queued"))
    for name in ("old", "old", "continued", "renamed"):
        await old.start("zq7secret" if name == "old" else "go", session_id=name)
    await old.import_messages("imported", [{"role": "user", "content": "zq7secret"}])
    await old.save_upload("a.txt", b"zq7secret", session_id="old")
    runner = keeper.runner(**ASKS)
    await runner.start("go", session_id="continued")
    await runner.start("go", session_id="new")
    await runner.rename_session("renamed", "Still wanted")

    plan = await runner.prune(CUTOFF, dry_run=True)
    assert (sorted(plan.session_ids), plan.runs) == (["imported", "old"], 2) and keeper.holding("zq7secret")
    assert await runner.prune(CUTOFF) == plan and keeper.holding("zq7secret") == []
    left = {run.session_id for run in await runner.list_runs()}
    assert left == {"waiting", "queued", "continued", "renamed", "new"}


async def test_it_leaves_what_may_be_another_agents(agents):
    await (other := long_ago(agents, name="another")).start("go", session_id="theirs")
    await other.import_messages("imported", [{"role": "user", "content": "Whose?"}])
    await (runner := long_ago(agents)).start("go", session_id="ours")
    assert (await runner.prune(CUTOFF)).session_ids == ("ours",)


async def test_a_run_that_arrives_at_the_last_moment_is_not_taken(agents, keeper, monkeypatch):
    await (old := long_ago(agents)).start("go", session_id="s")

    async def enqueues(parts, session_id):
        await old.enqueue(AgentRunRequest(input="Wait!", session_id=session_id, run_id="late"))

    monkeypatch.setattr(Checklists, "erase_files", enqueues)
    runner = keeper.runner()
    assert (await runner.prune(CUTOFF)).session_ids == ()
    assert (await runner.get_run("late")).phase == "queued" and len(await runner.get_messages("s")) == 2


async def test_a_subagents_conversation_goes_only_with_its_parents(agents):
    child = agents.declare().read_text()
    (agents.folder / "child.yaml").write_text(child)
    (agents.folder / "team.yaml").write_text(
        "default: c\nagents: {c: {path: child.yaml, description: Helps.}}"
    )
    keys, delegates = {"tools": {"subagent": "team.yaml"}}, call("subagent", prompt="help")
    agents.server.add("helped", "helped")
    for name in ("old", "continued"):
        await long_ago(agents, delegates, **keys).start("go", session_id=name)
    await (runner := agents.runner(model_client=Learner())).start("go", session_id="continued")
    deletion = await runner.prune(CUTOFF)
    assert (deletion.session_ids, deletion.runs) == (("old",), 2)
    assert len(await runner.list_runs(subagents=True)) == 3


async def test_a_time_with_no_zone_is_refused(agents):
    with pytest.raises(IrisInputError, match="time zone"):
        await agents.runner().prune(CUTOFF.replace(tzinfo=None))
