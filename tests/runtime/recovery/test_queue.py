"""Runs and answers that are stored for later, and runs that are paused."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime

import pytest

from iris import AgentRunner, tool
from iris.exceptions import IrisRunStateError
from iris.harness import AgentRunRequest, Approve, Reject, RunLimits, SessionManager
from iris.hooks import Hook
from iris.ports import Append, Record
from iris.store import InMemoryStore
from iris.testing import ScriptedModel, call
from support.agents import FastClock, event_kinds, until
from support.crashes import CONFIG, Killed, MortalStore, World, agree, check_run
from support.stores import WrappedStore


class Desk:
    """Each runner stands for a process."""

    def __init__(self):
        self.store, self.model, self.paid = InMemoryStore(), ScriptedModel(), 0
        self.go = asyncio.Event()

    def runner(self, *replies, config=CONFIG, **injected):
        @tool(approval=True)
        async def pay():
            self.paid += 1

        @tool
        async def slow():
            self.paid += 1
            await self.go.wait()

        self.model.add(*replies)
        given = {"store": self.store, "model_client": self.model, "tools": [pay, slow]}
        return AgentRunner.from_config(config, **given | injected)


@pytest.fixture
def desk():
    return Desk()


async def enqueue(runner, *run_ids, **fields):
    for run_id in run_ids:
        result = await runner.enqueue(AgentRunRequest(input=run_id, session_id="s", run_id=run_id, **fields))
    return result


async def test_a_queued_run_can_be_read_and_is_no_part_of_the_history(desk):
    runner = desk.runner()
    accepted = await enqueue(runner, "a", "b", "b")

    assert accepted == await runner.get_result("b") and accepted.run.phase == "queued"
    assert [run.run_id for run in await runner.list_runs(phase="queued")] == ["b", "a"]
    assert await runner.get_messages("s") == [] and await runner.list_due_sessions() == ["s"]
    for refused in (runner.explain("a"), runner.recover("a"), runner.start("Now.", session_id="s")):
        with pytest.raises(IrisRunStateError, match=r"'a' (has not begun|is queued)"):
            await refused


async def test_racing_workers_do_each_run_once_and_in_order(desk):
    runner = desk.runner(*"ABC")
    accepted = await enqueue(runner, *"abc")

    done = await asyncio.gather(*(desk.runner().advance("s") for _ in range(3)))

    assert sorted(result.text for results in done for result in results) == list("ABC")
    assert [message.text for message in await runner.get_messages("s")] == list("aAbBcC")
    assert (await event_kinds(runner, "c"))[:2] == ["run.queued", "run.started"]
    assert (await runner.get_run("c")).created_at == accepted.run.created_at
    assert (await runner.explain("b")).verified
    assert await runner.advance("s") == await runner.list_due_sessions() == []


async def test_input_waits_behind_an_approval_which_is_only_stored(desk):
    runner = desk.runner(call("pay"), "A", "B")
    await enqueue(runner, *"ab")
    (waiting,) = await runner.advance("s")
    asked = waiting.pending_interaction.interaction_id
    assert await runner.list_due_sessions() == []

    for _ in range(2):
        stored = await runner.enqueue_response("a", interaction_id=asked, response=Approve())
    with pytest.raises(IrisRunStateError, match="already answered"):
        await runner.enqueue_response("a", interaction_id=asked, response=Reject())

    assert (stored.run.phase, stored.pending_interaction, desk.paid) == ("queued", None, 0)
    assert [result.text for result in await runner.advance("s")] == ["A", "B"] and desk.paid == 1


async def test_input_goes_ahead_once_the_approval_before_it_expires(desk):
    runner = desk.runner(call("pay"), "B", clock=(clock := FastClock()))
    await enqueue(runner, *"ab", limits=RunLimits(interaction_timeout_seconds=60))
    await runner.advance("s")
    await clock.sleep(61)

    assert await runner.list_due_sessions() == ["s"]
    assert [r.run.stop_reason for r in await runner.advance("s")] == ["interaction_expired", "completed"]


async def test_a_run_at_work_is_not_disturbed_by_input_that_is_queued_or_cancelled(desk):
    worker, server = desk.runner(call("slow"), "A", "C"), desk.runner()
    await enqueue(server, "a")
    working = asyncio.create_task(worker.advance("s"))
    await until(lambda: desk.paid)

    await enqueue(server, *"bc")
    assert (await server.cancel("b")).run.stop_reason == "cancelled"
    assert await server.advance("s") == await server.list_due_sessions() == []
    desk.go.set()

    assert [result.text for result in await working] == ["A", "C"] and desk.paid == 1
    assert await event_kinds(server, "b") == ["run.queued", "run.finished"]


async def test_a_run_that_is_late_ends_without_a_request_and_blocks_nothing(desk):
    runner = desk.runner("B")
    await enqueue(runner, "a", limits=RunLimits(deadline_at=datetime(2020, 1, 1, tzinfo=UTC)))
    await enqueue(runner, "b")
    assert [r.run.stop_reason for r in await runner.advance("s")] == ["deadline_exceeded", "completed"]


async def test_another_agent_leaves_the_queue_alone_and_it_is_bounded(desk):
    await enqueue(runner := desk.runner(), *map(str, range(100)))
    other = desk.runner(config=CONFIG.model_copy(update={"name": "other"}))

    assert await other.advance("s") == await other.list_due_sessions() == []
    with pytest.raises(IrisRunStateError, match="100 runs queued"):
        await enqueue(runner, "more")


async def test_a_run_that_kills_every_worker_is_given_up(desk):
    await enqueue(desk.runner(), "a")
    for _ in range(11):
        with pytest.raises(Killed):
            await desk.runner(store=MortalStore(desk.store, 0, after=True)).advance("s")

    (result,) = await desk.runner().advance("s")
    assert "recovered 10 times" in result.error.message


async def test_pausing_stores_what_has_begun_and_starts_nothing_more(desk):
    runner = desk.runner([call("slow"), call("slow")], "A", "B")
    await enqueue(runner, *"ab")
    working = asyncio.create_task(runner.advance("s"))
    await until(lambda: desk.paid)
    asyncio.get_running_loop().call_soon(desk.go.set)

    await runner.pause_runs()

    assert [result.run.phase for result in await working] == ["queued"] and desk.paid == 1
    assert await desk.store.get_lease("s") is None
    assert [result.text for result in await desk.runner().advance("s")] == ["A", "B"] and desk.paid == 2


async def test_a_run_that_is_paused_before_its_first_step_starts_only_once(desk):
    heard = []

    async def started(given):
        heard.append(given.run_id)
        await desk.go.wait()

    runner = desk.runner("A", hooks=[Hook(name="h", event="run.started", handler=started)])
    working = asyncio.create_task(runner.start("go", run_id="a"))
    await until(lambda: heard)
    asyncio.get_running_loop().call_soon(desk.go.set)
    await runner.pause_runs()

    assert (await working).run.phase == "queued"
    assert (await runner.recover("a")).text == "A" and heard == ["a"]


async def test_a_manager_stops_at_a_pause_and_its_goal_goes_on_when_asked(desk):
    config = CONFIG.model_copy(update={"goal": CONFIG.goal.model_copy(update={"enabled": True})})
    runner, heard = desk.runner(call("slow"), "A", config=config), []
    async with SessionManager(runner, "s", on_item=heard.append) as manager:
        await manager.goal.create("Do it.", max_rounds=1)
        await until(lambda: desk.paid)
        await manager.submit("Later.", "follow_up")
        asyncio.get_running_loop().call_soon(desk.go.set)
        await runner.pause_runs()
        await manager.wait()
        assert (heard[-2].run.phase, heard[-1].text) == ("queued", "Later.")

        await manager.goal.resume()
        await manager.wait()

    assert [run.stop_reason for run in await runner.list_runs("s")] == ["completed"] and desk.paid == 1


async def test_interrupting_cancels_the_waiting_run_and_those_behind_it(desk):
    await enqueue(runner := desk.runner(call("pay")), *"abc")
    await runner.advance("s")
    await SessionManager(runner, "s").interrupt()
    assert [run.stop_reason for run in await runner.list_runs("s")] == ["cancelled"] * 3
    assert (await runner.delete_session("s")).runs == 3


async def test_a_conversation_that_cannot_be_read_hides_no_other(desk, caplog):
    await enqueue(runner := desk.runner(), "a")
    await runner.enqueue(AgentRunRequest(input="b", session_id="good"))
    newer = Record(id="n", kind="run.queued", version=99, data=b"{}")
    await desk.store.append(Append(session_id="s", expected_version=1, records=(newer,)))
    assert await runner.list_due_sessions() == ["good"] and "newer Iris" in caplog.text


async def test_a_worker_killed_at_any_commit_repeats_nothing():
    async def serve(runner):
        result = await enqueue(runner, "a")
        while result.run.phase != "terminal":
            if asked := result.pending_interaction:
                await runner.enqueue_response("a", interaction_id=asked.interaction_id, response=agree(asked))
            (result,) = await runner.advance("s", on_unknown="report")
        return result

    for commit in range(100):
        world, store = World(), InMemoryStore()
        runner = world.runner(mortal := MortalStore(store, commit // 2, after=commit % 2))
        with suppress(Killed):
            await serve(runner)
        was_killed, mortal.is_dead = mortal.is_dead, False
        assert (await serve(runner)).text == "done"
        check_run(await runner.list_events("a"), world.effects)
        if not was_killed:
            break
    assert 30 < commit < 99


async def test_a_wait_is_due_once_its_time_is_up_and_is_read_only_once_before(agents):
    agents.declare(tools={"builtin": ["human.ask"]}, limits={"interaction_timeout_seconds": 600})
    clock, store, reads = FastClock(), WrappedStore(InMemoryStore()), []
    runner = agents.runner(call("ask_question", question="Which?"), clock=clock, store=store)
    await runner.start("Go.", session_id="s")
    assert await runner.list_due_sessions() == []
    store.read = lambda *given, **named: reads.append(given) or store.inner.read(*given, **named)
    assert await runner.list_due_sessions() == [] == reads
    await clock.sleep(600)
    assert await runner.list_due_sessions() == ["s"]
    assert [result.run.stop_reason for result in await runner.advance("s")] == ["interaction_expired"]
