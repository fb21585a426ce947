"""Kill a run before and after each of its commits, and recover it."""

from contextlib import aclosing

import pytest

from iris.harness import RunReader
from iris.store import InMemoryStore
from support.backends import every_commit
from support.crashes import Killed, MortalStore, World, check_run, continue_run, unknown_calls
from support.stores import WrappedStore

COMMITS = 18


async def test_the_cases_below_cover_every_commit():
    store, world = WrappedStore(InMemoryStore()), World()
    assert (await continue_run(world.runner(store), "stop")).text == "done"
    assert (len(store.appends), list(world.effects.values())) == (COMMITS, [1, 1, 1])


@every_commit(COMMITS, ["stop", "report", "retry"])
async def test_nothing_committed_is_lost_and_no_effect_is_repeated(backend, commit, after, ending):
    world = World()
    async with aclosing(backend.durable()) as store:
        with pytest.raises(Killed):
            await continue_run(world.runner(MortalStore(store, commit, after)), ending)
    world.steps_asked.clear()

    async with aclosing(backend.durable()) as store:
        reader = RunReader(store)
        committed = await reader.list_events("r") if await store.find_run("r") else []
        result = await continue_run(world.runner(store), ending)
        events, unknown = await reader.list_events("r"), unknown_calls(committed)

        assert events[: len(committed)] == committed
        assert not {event.step for event in committed if event.kind == "model.replied"} & set(
            world.steps_asked
        )
        check_run(events, world.effects, retried=unknown if ending == "retry" else ())
        assert result.run.stop_reason == ("outcome_unknown" if unknown and ending == "stop" else "completed")
        if ending == "retry" or not unknown:
            assert len(world.effects) == 3
        assert (await reader.explain("r")).verified and await store.get_lease("s") is None
        assert (await world.runner(store).start("Again.", session_id="s")).pending_interaction
