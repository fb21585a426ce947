import asyncio
import json
import subprocess

import pytest

from iris.exceptions import IrisInputError, IrisModelError
from iris.harness import MaintenanceCoordinator
from iris.store import InMemoryStore
from iris.testing import call
from support.agents import FastClock, never, until
from support.command_line import IRIS, environment, iris
from support.crashes import Killed, MortalStore
from support.learning import LEARNING, Learner, adds_each, between, observes, takes_lessons
from support.postgres import fresh_database
from support.stores import WrappedStore, kinds

CORRECTION = "不要用 pip，请用 uv。"
SKILL = ".agents/skills/project-experience/SKILL.md"
MEMORY_ONLY = {"memory": LEARNING["memory"]}


@pytest.fixture
def learning(agents):
    def runner(model, keys=LEARNING, **injected):
        agents.declare(**keys)
        return agents.runner(model_client=model, **injected)

    return runner


async def maintain(runner):
    return await MaintenanceCoordinator(runner).run_once()


async def remembered(runner, namespace=None):
    return sorted(item.text for item in await runner.memory.list(namespace=namespace))


async def test_a_correction_becomes_an_item_and_a_lesson_and_a_new_runner_sends_both(agents, learning):
    heard, model = [], Learner(memory_flush={"observations": [{"text": CORRECTION, "messages": [2]}]})
    runner = learning(model, listeners=[heard.append])
    await runner.start("Install it.", session_id="s")
    await runner.start(CORRECTION, session_id="s", run_id="corrected")
    memory, evolution = await maintain(runner)
    assert (memory.problems, evolution.problems, len(memory.runs), len(evolution.runs)) == ((), (), 2, 2)

    (item,) = await runner.memory.list()
    (citation,) = item.citations
    assert (item.text, item.origin, citation.run_id) == (CORRECTION, "generated", "corrected")
    assert (await runner.get_messages(citation.session_id))[int(citation.ref[1:])].text == CORRECTION
    assert f"- {CORRECTION}\n" in (agents.workspace / SKILL).read_text()
    stored = [e for e in await MaintenanceCoordinator(runner).list_events() if e.kind == "source.adopted"]
    assert stored == [event for event in heard if event.kind == "source.adopted"]
    assert [(e.adopter, e.resource, e.cycle_id[:4], e.run_id) for e in stored] == [
        *((name, "memory", "cyc_", "") for name in ("memory_flush", "memory_dream", "memory_overview")),
        ("project_skill_update", "evolution", "cyc_", ""),
    ]
    assert not [d for event in stored for d in event.documents if d.original_path.endswith("SKILL.md")]

    async def adopted_in(run_id):
        timeline = (await later.explain(run_id)).timeline
        return [
            (e.adopter, e.step, CORRECTION in e.documents[0].text)
            for e in timeline
            if e.kind == "source.adopted"
        ]

    later = learning(model)
    await later.start("Hello.", run_id="unloaded")
    assert await adopted_in("unloaded") == [("memory_window", 0, True)]
    model.steps.append(call("load_skill", name="project-experience"))
    await later.start("Install that.", run_id="loaded")
    assert f"Overview: [{item.item_id}, fact] {CORRECTION}" in model.sent and f"- {CORRECTION}" in model.sent
    assert await adopted_in("loaded") == [("memory_window", 0, True), ("load_skill", 1, True)]
    assert "by load_skill" in iris("explain", agents.path, "loaded").stdout


async def test_with_nothing_new_a_cycle_asks_and_stores_nothing(learning):
    store, model = WrappedStore(InMemoryStore()), Learner()
    runner = learning(model, store=store)
    await runner.start("One.")
    await maintain(runner)
    before = (len(store.appends), sum(map(len, model.prompts.values())))
    await maintain(runner)
    assert (len(store.appends), sum(map(len, model.prompts.values()))) == before
    with pytest.raises(IrisInputError, match="Iris's own journals"):
        await runner.start("go", session_id=store.appends[-1].session_id)


def change(**fields):
    return {
        "changes": [{"action": "add", "text": "fine", "observations": [1]}, {"observations": [1]} | fields]
    }


@pytest.mark.parametrize(
    ("operation", "answer", "why"),
    [
        ("memory_flush", "Nothing to note.", "not JSON"),
        ("memory_flush", {"observations": [{"text": "a"}]}, "messages"),
        ("memory_flush", {"observations": [{"text": "a", "messages": []}]}, "messages"),
        (
            "memory_flush",
            {"observations": [{"text": "a", "messages": [1]}, {"text": "b", "messages": [2]}]},
            "cites message 2",
        ),
        ("memory_flush", IrisModelError("Refused."), "Refused."),
        ("memory_dream", {"changes": "none"}, "not in the form"),
        ("memory_dream", change(action="add", text="a", observations=[9]), "cites an observation"),
        ("memory_dream", change(action="add"), "lacks a text"),
        ("memory_dream", change(action="add", text="a", namespace="other"), "namespace"),
        ("memory_dream", change(action="forget", item_id="mem_invented"), "not its to change"),
    ],
    ids=lambda value: str(value)[-30:],
)
async def test_an_unusable_answer_changes_nothing_and_its_material_stays_pending(
    learning, operation, answer, why
):
    runner = learning(Learner(**{operation: answer}), MEMORY_ONLY, clock=FastClock())
    await runner.start("A fact.")
    (report,) = await maintain(runner)
    assert why in report.problems[0] and await remembered(runner) == []
    await maintain(runner := learning(Learner(), MEMORY_ONLY))
    assert await remembered(runner) == ["A fact."]


async def test_a_run_that_always_fails_holds_up_no_other(learning):
    model = Learner(memory_flush=lambda prompt: "No." if "poison" in prompt else observes(prompt))
    runner = learning(model, MEMORY_ONLY)
    for text in ("one", "poison", "two"):
        await runner.start(text)
    for _ in range(2):
        await maintain(runner)
    assert await remembered(runner) == ["one", "two"]


async def test_a_long_run_is_taken_in_batches_that_fit_each_passage_once(learning):
    generation = {"enabled": True, "flush_input_budget_tokens": 2000}
    failures = [3]

    def flush(prompt):
        assert len(prompt) < 2000 * 4
        failures[0] -= 1
        return "Once it fails." if failures[0] == 0 else {"observations": []}

    model = Learner(*(call("echo", n=n) for n in range(30)), memory_flush=flush)

    def echo(n: int):
        return f"<{n}>{'x' * 1000}"

    runner = learning(model, {"memory": {"enabled": True, "generation": generation}}, tools=[echo])
    await runner.start("go", run_id="r")
    assert [(await maintain(runner))[0].runs for _ in range(2)] == [(), ("r",)]
    prompts = model.prompts["memory_flush"]
    assert prompts[2] == prompts[3] and all("".join(set(prompts)).count(f"<{n}>") == 1 for n in range(30))


async def test_what_came_from_memory_or_a_skill_is_no_evidence(agents, learning):
    (agents.workspace / SKILL).parent.mkdir(parents=True)
    (agents.workspace / SKILL).write_text("---\nname: project-experience\ndescription: d\n---\nold lesson")
    calls = [
        call("memory_search", query="fact"),
        call("load_skill", name="project-experience"),
        call("read_file", file_path=SKILL),
    ]
    model = Learner(calls, "I recall it.")
    runner = learning(model, LEARNING | {"tools": {"builtin": ["file.read"]}})
    await runner.memory.add("old fact")
    await runner.start("go")
    await maintain(runner)
    shown = between("conversations", model.prompts["memory_flush"][0])
    assert "old fact" not in shown and "old lesson" not in shown
    assert "\nassistant: I recall it." in shown and "[2]" not in shown


async def test_one_users_namespace_is_in_no_prompt_or_item_of_another(agents, learning):
    runner = learning(model := Learner())
    for round_ in "12":
        for user in ("ada", "bob", None):
            await runner.start(f"said by {user} {round_}", memory_namespace=user)
        await maintain(runner)
    for user in ("ada", "bob", None):
        assert await remembered(runner, user) == [f"said by {user} 1", f"said by {user} 2"]
    for prompts in model.prompts.values():
        assert all(sum(f"by {user}" in prompt for user in ("ada", "bob", None)) == 1 for prompt in prompts)
    assert "ada" not in (agents.workspace / SKILL).read_text()


async def test_a_dream_updates_its_own_items_and_never_a_persons(learning):
    def rewrites_all(prompt):
        ids = [line[1:21] for line in between("items", prompt).splitlines()]
        return {
            "changes": [
                {"action": "update", "item_id": i, "text": "merged", "observations": [1]} for i in ids
            ]
        }

    async def while_a_person_edits(prompt):
        await runner.memory.update(item.item_id, "by hand")
        return rewrites_all(prompt)

    runner = learning(model := Learner(), MEMORY_ONLY)
    await runner.start("first")
    ((item,),) = (report.items for report in await maintain(runner))
    for dream, problem, expected in (
        (rewrites_all, None, "merged"),
        (while_a_person_edits, "edited meanwhile", "by hand"),
        (rewrites_all, "not its to change", "by hand"),
    ):
        model.answers["memory_dream"] = dream
        await runner.start("more")
        (report,) = await maintain(runner)
        assert await remembered(runner) == [expected] and (
            problem in report.problems[0] if problem else not report.problems
        )


async def test_a_generated_overview_gains_new_items_and_gives_way_once_one_is_forgotten(learning):
    runner = learning(model := Learner(), MEMORY_ONLY)
    wrong = await runner.memory.add("wrong")
    await maintain(runner)
    await runner.memory.add("newer")
    await runner.start("go")
    assert "Overview: " in model.sent and "newer" in model.sent
    await runner.memory.forget(wrong.item_id)
    await runner.start("go")
    assert "wrong" not in model.sent and "newer" in model.sent


async def test_what_was_observed_in_a_conversation_that_is_then_deleted_is_dropped(learning):
    runner = learning(Learner(memory_dream="Not yet."), MEMORY_ONLY)
    await runner.start("Erase me.", session_id="s")
    await maintain(runner)
    await runner.delete_session("s")
    await maintain(runner := learning(Learner(), MEMORY_ONLY))
    assert await remembered(runner) == []


COMMITS = 13


@pytest.mark.parametrize("after", [False, True], ids=["before", "after"])
@pytest.mark.parametrize("commit", range(COMMITS + 1))
async def test_a_kill_at_any_commit_neither_skips_nor_repeats_material(agents, learning, commit, after):
    def lessons(prompt):
        return takes_lessons(prompt) | {"config": {"system": "Revised."}}

    agents.declare(**LEARNING | {"evolution": {"enabled": True, "config_targets": ["system"]}})
    model, store = Learner(project_skill_update=lessons), InMemoryStore()
    runner = agents.runner(model_client=model, store=store)
    for text in ("one", "two"):
        await runner.start(text)
    dying = maintain(agents.runner(model_client=model, store=MortalStore(store, commit, after)))
    if commit == COMMITS:
        await dying
    else:
        with pytest.raises(Killed):
            await dying

    assert [report.problems for report in await maintain(runner)] == [(), ()]
    assert await remembered(runner) == ["one", "two"]
    assert (agents.workspace / SKILL).read_text().endswith("---\n\n- one\n- two\n")
    assert [revision.kind for revision in await MaintenanceCoordinator(runner).list_revisions()] == [
        "skill",
        "config",
    ]
    await runner.start("go")
    assert "Overview: " in model.sent and 'system: "Revised."' in agents.path.read_text()


async def test_two_processes_never_maintain_one_resource_at_once(agents):
    agents.declare(**MEMORY_ONLY)
    await agents.runner("done", never).start("A fact.")
    with subprocess.Popen([*IRIS, "maintain", agents.path], env=environment()) as first:
        try:
            await until(lambda: len(agents.server.requests) == 2)
            second = iris("maintain", agents.path)
            assert second.returncode == 4 and "someone else" in second.stderr
            # Nor one that has a store of its own, or that can't see the lock's file.
            apart = agents.runner(model_client=Learner(), store=InMemoryStore())
            await apart.start("Another.")
            assert (await maintain(apart))[0].is_busy
            (agents.workspace / ".iris/memory/memory.db.lock").unlink()
            assert (await maintain(agents.runner(model_client=Learner())))[0].is_busy
        finally:
            first.kill()
    await maintain(runner := agents.runner(model_client=Learner()))
    assert await remembered(runner) == ["A fact."]


async def test_a_proposal_is_not_applied_by_anyone_who_cannot_take_the_lease(agents, learning):
    inner, seen = InMemoryStore(), []

    async def another_machine_looks_in(append, commit):
        await commit()
        if "change.proposed" in kinds(append):
            (agents.workspace / ".iris/memory/memory.db.lock").unlink()
            other = agents.runner(model_client=Learner(), store=inner)
            seen.append(((await maintain(other))[0].is_busy, await remembered(other)))

    runner = learning(Learner(), MEMORY_ONLY, store=WrappedStore(inner, another_machine_looks_in))
    await runner.start("A fact.")
    await maintain(runner)
    assert (seen, await remembered(runner)) == ([(True, [])], ["A fact."])


@pytest.mark.postgres
async def test_agents_on_different_machines_take_turns_at_the_memory_of_one_database(agents, monkeypatch):
    def on_a_machine(name, model):
        (agents.folder / name).mkdir()
        agents.declare(
            **MEMORY_ONLY, name=name, session={"backend": "postgres"}, permissions={"workspace": name}
        )
        return agents.runner(model_client=model)

    async def once_let_through(prompt):
        await gate.wait()
        return observes(prompt)

    gate, slow = asyncio.Event(), Learner(memory_flush=once_let_through)
    with fresh_database() as url:
        monkeypatch.setenv("IRIS_DATABASE_URL", url)
        async with on_a_machine("one", slow) as first, on_a_machine("two", Learner()) as second:
            await first.start("A fact.")
            await second.start("Another.")
            working = asyncio.create_task(maintain(first))
            await until(lambda: slow.prompts)
            assert (await maintain(second))[0].is_busy and not await remembered(second)
            gate.set()
            await working
            assert not (await maintain(second))[0].is_busy
            assert await remembered(first) == ["A fact.", "Another."]


async def test_the_coordinator_waits_for_idleness_and_gives_way_to_a_run(learning):
    class Gate(FastClock):
        def __init__(self):
            super().__init__()
            self.waits, self.passed = [], asyncio.Event()

        async def sleep(self, seconds):
            self.waits.append(seconds)
            await self.passed.wait()

    interrupted, heard = [], []

    async def slow(prompt):
        try:
            await never()
        finally:
            interrupted.append(prompt)

    clock, model = Gate(), Learner(memory_flush=slow)
    runner = learning(
        model, MEMORY_ONLY | {"maintenance": {"idle_seconds": 7}}, clock=clock, listeners=[heard.append]
    )
    async with MaintenanceCoordinator(runner):
        await runner.start("one")
        await until(lambda: clock.waits)
        assert (set(clock.waits), model.prompts) == ({7}, {})
        clock.passed.set()
        await until(lambda: model.prompts)
        model.answers["memory_flush"] = observes

        async def once_it_has_given_way(request):
            await until(lambda: interrupted)
            return "done"

        model.steps.append(once_it_has_given_way)
        await runner.start("two")
        await until(lambda: "change.settled" in [event.kind for event in heard])
    assert await remembered(runner) == ["one", "two"]


def test_the_command_line_maintains_lists_and_undoes(agents):
    assert "nothing to maintain" in iris("maintain", agents.declare()).stderr

    def as_json(answer):
        return lambda request: json.dumps(answer(request["input"][0]["content"]))

    agents.declare(**LEARNING)
    agents.server.add(
        "done", as_json(observes), as_json(adds_each), "An overview.", "Not JSON.", as_json(takes_lessons)
    )
    iris("run", agents.path, "Use tabs.")
    failed = iris("maintain", agents.path)
    assert (
        failed.returncode == 1 and "memory: 1 run, 1 change" in failed.stdout and "not JSON" in failed.stderr
    )
    (revision,) = json.loads(iris("maintain", agents.path, "--json").stdout)[1]["revisions"]
    assert "+ - Use tabs." in iris("evolution", "list", agents.path).stdout
    undoing = ("evolution", "undo", agents.path, revision["revision_id"])
    assert [iris(*undoing).returncode for _ in range(2)] == [0, 4] and not (agents.workspace / SKILL).exists()
    assert iris("check", agents.path).stderr == ""


@pytest.mark.parametrize("difference", ["namespace", "workspace"])
async def test_an_agent_of_the_same_name_elsewhere_does_not_learn_from_these_runs(learning, difference):
    await learning(Learner(), MEMORY_ONLY).start("Private.")
    memory = MEMORY_ONLY["memory"] | ({"write_namespace": "bob"} if difference == "namespace" else {})
    permissions = {"workspace": "other"} if difference == "workspace" else {}
    await maintain(learning(model := Learner(), {"memory": memory, "permissions": permissions}))
    assert model.prompts == {}


@pytest.mark.parametrize(("operation", "usual"), [("memory_flush", observes), ("memory_dream", adds_each)])
async def test_what_the_provider_always_refuses_holds_up_nothing_else(learning, operation, usual):
    def refusing(prompt):
        return IrisModelError("Refused.") if "poison" in prompt else usual(prompt)

    runner = learning(Learner(**{operation: refusing}), MEMORY_ONLY)
    for text in ("poison", "one"):
        await runner.start(text)
        await maintain(runner)
    assert await remembered(runner) == ["one"]
