"""Random orders of start, resume, cancel, crash and recover keep the same promise."""

import asyncio
from contextlib import suppress
from itertools import product
from random import Random

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import iris.store
from iris.exceptions import IrisRunStateError
from iris.harness import Reject, RunReader
from support.backends import empty_the_journal
from support.crashes import Killed, MortalStore, World, agree, check_run, unknown_calls

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive]

# A seed and not the choice itself, since hypothesis favours small numbers and those are early deaths.
DEATHS = st.integers().map(
    lambda seed: Random(seed).choice([(None, False)] * 4 + list(product(range(6), (False, True))))
)


class Conversation(RuleBasedStateMachine):
    def __init__(self, store):
        super().__init__()
        self.loop, self.store, self.world = asyncio.Runner(), store, World()
        self.reader, self.records, self.retried, self.answers = RunReader(self.store), [], [], []
        self.latest = None

    def teardown(self):
        self.loop.run(self.store.aclose())
        self.loop.close()

    def in_a_new_process(self, death, act):
        """Returns None if the process was killed."""
        with suppress(Killed):
            return self.loop.run(act(self.world.runner(MortalStore(self.store, *death))))
        return None

    @property
    def phase(self):
        return self.latest and self.latest.run.phase

    @rule(death=DEATHS)
    def start(self, death):
        try:
            self.in_a_new_process(death, lambda runner: runner.start("Do it.", session_id="s"))
        except IrisRunStateError:
            assert self.phase in ("active", "waiting")

    @precondition(lambda self: self.phase == "waiting")
    @rule(death=DEATHS, rejects=st.booleans(), which=st.sampled_from([0, -1]))
    def resume(self, death, rejects, which):
        pending = self.latest.pending_interactions[which]
        self.answers.append(
            (self.latest.run.run_id, pending.interaction_id, Reject() if rejects else agree(pending))
        )
        self.send(death, *self.answers[-1])

    @precondition(lambda self: self.answers)
    @rule(death=DEATHS, choice=st.data())
    def send_an_old_answer_again(self, death, choice):
        with suppress(IrisRunStateError):
            self.send(death, *self.answers[choice.draw(st.integers(0, len(self.answers) - 1))])

    def send(self, death, run_id, interaction_id, response):
        self.in_a_new_process(
            death, lambda runner: runner.resume(run_id, interaction_id=interaction_id, response=response)
        )

    @precondition(lambda self: self.phase in ("active", "waiting"))
    @rule(death=DEATHS, policy=st.sampled_from(["stop", "report", "retry"]))
    def recover(self, death, policy):
        run_id = self.latest.run.run_id
        if policy == "retry":
            self.retried += unknown_calls(self.loop.run(self.reader.list_events(run_id)))
        result = self.in_a_new_process(death, lambda runner: runner.recover(run_id, on_unknown=policy))
        assert result is None or result.run.phase != "active"

    @precondition(lambda self: self.phase in ("active", "waiting"))
    @rule(death=DEATHS)
    def cancel(self, death):
        effects = self.world.effects.total()
        result = self.in_a_new_process(death, lambda runner: runner.cancel(self.latest.run.run_id))
        assert self.world.effects.total() == effects and (result is None or result.run.phase == "terminal")

    @invariant()
    def the_promise_holds(self):
        self.loop.run(self.check())

    async def check(self):
        earlier, self.records = self.records, list(await self.store.read("s"))
        assert self.records[: len(earlier)] == earlier
        runs = await self.reader.list_runs()
        assert all(run.phase == "terminal" for run in runs[1:])
        for run in runs[:2]:
            events = await self.reader.list_events(run.run_id)
            check_run(events, self.world.effects, retried=self.retried)
            kinds = [event.kind for event in events]
            if "cancel.requested" in kinds:
                assert "tool.claimed" not in kinds[kinds.index("cancel.requested") :]
        self.latest = await self.reader.get_result(runs[0].run_id) if runs else None
        assert not runs or self.latest.run == runs[0]


def try_orders(empty_store, examples):
    limits = settings(derandomize=True, deadline=None, max_examples=examples, stateful_step_count=20)
    run_state_machine_as_test(lambda: Conversation(empty_store()), settings=limits)


def test_the_promise_holds_in_any_order():
    try_orders(iris.store.InMemoryStore, 25)


@pytest.mark.postgres
def test_the_promise_holds_in_any_order_on_postgres(reused_database):
    def empty_store():
        empty_the_journal(reused_database)
        return iris.store.PostgresStore(reused_database)

    try_orders(empty_store, 5)
