import asyncio

import pytest

from iris import tool
from iris.exceptions import (
    IrisConflictError,
    IrisInputError,
    IrisLeaseError,
    IrisRunStateError,
    IrisStoreError,
)
from iris.harness import Approve
from iris.ports import Lease
from iris.testing import call
from iris.tools import ToolContext
from iris_runtime.journal import writer
from iris_runtime.runs import cancel, watch
from support.agents import FastClock, answer, event_kinds, never, tool_results, until
from support.crashes import Killed, MortalStore
from support.stores import SQLiteStoreWithAccess, WrappedStore, kinds


class Gate:
    """A tool that counts its runs, and returns only when it is let through."""

    def __init__(self, **options):
        self.call_ids, self.opened = [], asyncio.Event()

        @tool(**options)
        async def act(context: ToolContext):
            self.call_ids.append(context.call_id)
            await self.opened.wait()
            return "the real result"

        self.tool = act


@pytest.mark.usefixtures("either_protocol")
@pytest.mark.parametrize("during", ["request", "call"])
async def test_cancel_from_elsewhere_breaks_into_a_request_or_a_call(agents, backend, during, monkeypatch):
    monkeypatch.setattr(cancel, "HOLDER_SECONDS", 60)
    gate = Gate()
    holder = agents.runner(
        never if during == "request" else [call("act"), call("act")], "Later.", tools=[gate.tool]
    )
    running = asyncio.create_task(holder.start("go", session_id="s", run_id="r"))
    await until(lambda: agents.server.requests if during == "request" else gate.call_ids)
    result = await agents.runner().cancel("r", reason="Wrong task", actor="alice")
    assert result == await running and result.error.message == "The run was cancelled by alice: Wrong task."
    assert (await event_kinds(holder, "r")).count("activation.started") == 1
    if during == "call":
        interrupted, skipped = (message.text for message in await tool_results(holder, result))
        assert interrupted.startswith("Interrupted.") and skipped == f"Not run. {result.error.message}"
    assert (await holder.start("next", session_id="s")).text == "Later."


async def test_cancel_ends_a_waiting_run_needs_no_key_and_can_be_repeated(agents, backend):
    gate = Gate(approval=True)
    waiting = await agents.runner(call("act"), tools=[gate.tool]).start("go", run_id="r")
    agents.declare(model={"base_url": None})
    results = await asyncio.gather(*(agents.runner().cancel("r") for _ in range(3)))
    assert {result.run.stop_reason for result in results} == {"cancelled"}
    agents.declare()
    with pytest.raises(IrisRunStateError, match=r"ended \(cancelled\)"):
        await answer(agents.runner(tools=[gate.tool]), waiting, Approve())
    assert not gate.call_ids and (await event_kinds(agents.runner(), "r")).count("run.finished") == 1


async def test_a_call_does_not_start_when_a_cancel_got_in_before_its_claim(agents, backend, monkeypatch):
    monkeypatch.setattr(cancel, "HOLDER_SECONDS", 60)
    inner, gate, cancelling = backend.quickest(), Gate(), []

    async def cancel_first(append, commit):
        if "tool.claimed" in kinds(append):
            cancelling.append(asyncio.create_task(agents.runner(store=inner).cancel("r")))
            while await inner.get_version("s") == append.expected_version:
                await asyncio.sleep(0)
        await commit()

    runner = agents.runner(call("act"), tools=[gate.tool], store=WrappedStore(inner, cancel_first))
    assert await runner.start("go", session_id="s", run_id="r") == await cancelling[0]
    assert not gate.call_ids
    assert (await event_kinds(runner, "r"))[-5:] == [
        "cancel.requested",
        "model.replied",
        "tool.finished",
        "ending.noted",
        "run.finished",
    ]


async def test_a_holder_that_does_not_respond_is_displaced_by_cancel(agents, backend, monkeypatch):
    monkeypatch.setattr(watch, "LOOK_EVERY_SECONDS", 3600)
    monkeypatch.setattr(cancel, "HOLDER_SECONDS", 0)
    gate = Gate()
    running = asyncio.create_task(agents.runner(call("act"), tools=[gate.tool]).start("go", run_id="r"))
    await until(lambda: gate.call_ids)
    result = await agents.runner().cancel("r")
    gate.opened.set()
    assert await running == result and len(await tool_results(agents.runner(), result)) == 1


async def test_a_result_that_arrives_after_recovery_wrote_one_is_refused(agents, backend, monkeypatch):
    monkeypatch.setattr(watch, "LOOK_EVERY_SECONDS", 3600)
    gate = Gate()
    running = asyncio.create_task(
        agents.runner(call("act"), "done", tools=[gate.tool]).start("go", run_id="r")
    )
    await until(lambda: gate.call_ids)
    other = agents.runner(tools=[gate.tool])
    with pytest.raises(IrisConflictError, match="force"):
        await other.recover("r")
    result = await other.recover("r", on_unknown="report", force=True)
    events = await other.list_events("r")
    gate.opened.set()
    with pytest.raises(IrisLeaseError):
        await running
    (only,) = await tool_results(other, result)
    assert (result.text, len(gate.call_ids), await other.list_events("r")) == ("done", 1, events)
    assert only.text.startswith("Outcome unknown")


async def test_a_writer_that_paused_after_its_claim_and_was_displaced_does_not_start_the_call(
    agents, backend
):
    inner, gate, clock = backend.quickest(), Gate(), FastClock()

    async def pause_after_claim(append, commit):
        await commit()
        if "tool.claimed" in kinds(append):
            await agents.runner(store=inner, tools=[gate.tool]).recover("r", force=True)
            await clock.sleep(20)

    runner = agents.runner(
        call("act"), tools=[gate.tool], store=WrappedStore(inner, pause_after_claim), clock=clock
    )
    gate.opened.set()
    with pytest.raises(IrisLeaseError):
        await runner.start("go", run_id="r")
    assert not gate.call_ids


async def killed_during_a_call(agents, gate, store):
    gate.opened.set()
    with pytest.raises(Killed):
        await agents.runner(call("act"), "done", tools=[gate.tool], store=MortalStore(store, 2)).start(
            "go", session_id="s", run_id="r"
        )


@pytest.mark.parametrize(
    ("options", "policy", "runs", "reason"),
    [
        ({}, "stop", 1, "outcome_unknown"),
        ({}, "report", 1, "completed"),
        ({}, "retry", 2, "completed"),
        ({"idempotent": True}, "stop", 2, "completed"),
        ({"capabilities": ["read"]}, "stop", 2, "completed"),
    ],
)
async def test_a_call_runs_again_only_if_it_is_safe_or_asked_for_and_keeps_its_id(
    agents, backend, options, policy, runs, reason
):
    gate, store = Gate(**options), backend.quickest()
    await killed_during_a_call(agents, gate, store)
    runner = agents.runner(tools=[gate.tool], store=store)
    with pytest.raises(IrisRunStateError, match=r"'r' is still active.*recover it"):
        await runner.start("next", session_id="s")
    with pytest.raises(IrisInputError):
        await runner.recover("r", on_unknown="again")
    assert (await runner.recover("r", on_unknown=policy)).run.stop_reason == reason
    assert (len(gate.call_ids), len(set(gate.call_ids))) == (runs, 1)


async def test_what_a_tool_declared_when_it_ran_is_what_counts(agents, backend):
    store, later = backend.quickest(), Gate(idempotent=True)
    await killed_during_a_call(agents, Gate(), store)
    assert (
        await agents.runner(tools=[later.tool], store=store).recover("r")
    ).run.stop_reason == "outcome_unknown"


@pytest.mark.parametrize(("lease_seconds", "is_free"), [(600, False), (0, True)])
async def test_a_holder_on_another_machine_is_waited_for_until_its_lease_ends(
    agents, backend, monkeypatch, lease_seconds, is_free
):
    monkeypatch.setattr(writer, "LEASE_SECONDS", lease_seconds)
    inner = backend.quickest()

    class Elsewhere(WrappedStore):
        async def append(self, append):
            lease = Lease(**dict(append.lease) | {"holder": "another-machine 1 1 token"})
            await inner.append(append.model_copy(update={"lease": lease}))

    await killed_during_a_call(agents, Gate(), Elsewhere(inner))
    outcome = (await asyncio.gather(agents.runner(store=inner).recover("r"), return_exceptions=True))[0]
    assert isinstance(outcome, IrisConflictError) != is_free


async def test_a_full_disk_stops_the_run_before_any_further_effect_and_it_can_be_recovered(agents):
    store, effects = SQLiteStoreWithAccess(agents.database), []

    async def limit_pages(pages):
        await store.on_connection(lambda db: db.execute(f"PRAGMA max_page_count = {pages}").fetchone())

    async def act(name: str):
        effects.append(name)
        if name == "first":
            await limit_pages(1)
        return name * 5000

    runner = agents.runner(
        [call("act", name="first"), call("act", name="second")], "done", tools=[act], store=store
    )
    with pytest.raises(IrisStoreError, match=r"disk is full\. Run 'r' started nothing more\. Recover it"):
        await runner.start("go", run_id="r")
    assert effects == ["first"]
    await limit_pages(10**6)
    assert (await runner.recover("r", on_unknown="report")).text == "done"
    assert effects == ["first", "second"]
    await store.aclose()


@pytest.mark.parametrize("clean_up", [lambda: 1 / 0, lambda: "swallowed"], ids=["raises", "returns"])
@pytest.mark.parametrize("by", ["task", "request"])
async def test_a_tool_that_loses_the_cancellation_does_not_let_later_calls_run(agents, backend, clean_up, by):
    began, later = [], Gate()

    async def stubborn():
        began.append(1)
        try:
            await never()
        except asyncio.CancelledError:
            return clean_up()

    runner = agents.runner([call("stubborn"), call("act")], tools=[stubborn, later.tool])
    running = asyncio.create_task(runner.start("go", run_id="r"))
    await until(lambda: began)
    assert await runner.is_held("r")
    if by == "task":
        running.cancel()
    else:
        await runner.cancel("r")
    await asyncio.wait([running])
    assert (await runner.get_run("r")).stop_reason == "cancelled" and not later.call_ids


async def test_stop_stays_stop_when_someone_appends_just_before_the_ending(agents, backend):
    gate, inner = Gate(), backend.quickest()
    await agents.runner("earlier", store=inner).start("go", session_id="s", run_id="earlier")
    await killed_during_a_call(agents, gate, inner)
    forks = []

    async def fork_first(append, commit):
        if "run.finished" in kinds(append) and not forks:
            forks.append(await agents.runner(store=inner).fork("earlier"))
        await commit()

    result = await agents.runner(tools=[gate.tool], store=WrappedStore(inner, fork_first)).recover("r")
    assert forks and result.run.stop_reason == "outcome_unknown"


async def test_a_retry_that_now_needs_approval_runs_once_it_is_approved(agents, backend):
    store, gated = backend.quickest(), Gate(approval=True)
    await killed_during_a_call(agents, Gate(), store)
    gated.opened.set()
    runner = agents.runner(tools=[gated.tool], store=store)
    assert not await runner.is_held("r")
    waiting = await runner.recover("r", on_unknown="retry")
    assert ((await answer(runner, waiting, Approve())).text, len(gated.call_ids)) == ("done", 1)
