"""What maintenance may spend."""

from datetime import timedelta

import pytest

from iris.exceptions import IrisModelError
from iris.harness import MaintenanceCoordinator
from iris.store import InMemoryStore
from support.agents import FastClock, until
from support.learning import LEARNING, Learner

MEMORY_ONLY = {"memory": LEARNING["memory"]}
EVOLUTION_ONLY = {name: LEARNING[name] for name in ("skills", "evolution")}


@pytest.fixture
def clock():
    return FastClock()


@pytest.fixture
def learning(agents, clock):
    def runner(learner, keys=MEMORY_ONLY, **more):
        agents.declare(**keys, **more)
        return agents.runner(model_client=learner, clock=clock, store=store)

    store = InMemoryStore()
    return runner


@pytest.mark.parametrize(
    ("operation", "keys"),
    [("memory_flush", MEMORY_ONLY), ("memory_dream", MEMORY_ONLY), ("project_skill_update", EVOLUTION_ONLY)],
)
async def test_unusable_answers_cost_little_a_cycle_and_their_material_is_set_aside(
    learning, clock, operation, keys
):
    runner = learning(model := Learner(**{operation: "No."}), keys)
    for number in range(5):
        await runner.start(f"Fact {number}.")

    async def cycle():
        model.prompts.clear()
        (report,) = await MaintenanceCoordinator(runner).run_once()
        return len(model.prompts.get(operation, ())), report

    assert [(await cycle())[0] for _ in range(4)] == [1, 3, 2, 0]
    clock.skipped += timedelta(hours=1)
    asked, report = await cycle()
    assert (asked, len(report.set_aside)) == (3, 3) and "iris maintain --retry" in report.problems[3]
    await cycle()
    clock.skipped += timedelta(days=365)
    asked, report = await cycle()
    assert (asked, len(report.set_aside), report.problems) == (0, 5, ())

    mended = MaintenanceCoordinator(learning(Learner(), keys))
    (report,) = await mended.run_once(retry=True)
    assert len(report.items + report.revisions) == 5 and not (await mended.run_once())[0].set_aside


async def test_an_overview_that_always_fails_is_set_aside_until_its_items_change(learning, clock):
    runner = learning(model := Learner(memory_overview=IrisModelError("Refused.")))
    await runner.start("A fact.")
    for _ in range(5):
        clock.skipped += timedelta(hours=1)
        await MaintenanceCoordinator(runner).run_once()
    assert len(model.prompts["memory_overview"]) == 3
    await runner.start("Another.")
    await MaintenanceCoordinator(runner).run_once()
    assert len(model.prompts["memory_overview"]) == 4


async def test_a_cycle_keeps_to_its_budget_and_an_idle_host_goes_on_with_the_rest(learning):
    runner = learning(model := Learner(), maintenance={"max_requests": 6})
    for user in "abcde":
        await runner.start("A fact.", memory_namespace=user)
    (report,) = await MaintenanceCoordinator(runner).run_once()
    assert report.has_more and [len(asked) for asked in model.prompts.values()] == [2, 2, 2]
    async with MaintenanceCoordinator(runner):
        await until(lambda: len(model.prompts["memory_overview"]) == 5)


async def test_an_idle_host_rests_after_failures_in_a_row(learning, clock, caplog):
    caplog.set_level("INFO", "iris")
    runner = learning(model := Learner(memory_flush="No."), maintenance={"idle_seconds": 0})
    for user in "abcd":
        await runner.start("A fact.", memory_namespace=user)
    await MaintenanceCoordinator(runner).run_once()
    async with MaintenanceCoordinator(runner):
        await until(lambda: "rests" in caplog.text)
        assert len(model.prompts["memory_flush"]) == 3
        clock.skipped += timedelta(minutes=10)
        await runner.start("Hello.")
        await until(lambda: len(model.prompts["memory_flush"]) == 6)
