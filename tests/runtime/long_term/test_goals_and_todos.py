import pytest

from iris import IrisConfigError, tool
from iris.exceptions import IrisInputError, IrisModelError, IrisRunStateError
from iris.harness import Approve, RunLimits, SessionManager
from iris.ports import RunQuery
from iris.store import InMemoryStore
from iris.testing import call
from support.agents import answer, never, until
from support.command_line import iris
from support.crashes import MortalStore
from support.learning import Learner

COMPLETE = call("report_goal", status="complete", note="Checked.")


@pytest.fixture
def managing(agents):
    agents.declare(goal={"enabled": True, "max_rounds": 3}, todo={"enabled": True})

    def manager(model, **injected):
        made = SessionManager(runner := agents.runner(model_client=model, **injected), "s")
        made.runner = runner
        agents.push_async_callback(made.aclose)
        return made

    return manager


async def outcome(manager):
    await manager.wait()
    goal = await manager.goal.status()
    return goal.status, goal.rounds


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (["Not yet.", call("get_goal"), COMPLETE], ("complete", 2)),
        ([call("report_goal", status="blocked")], ("blocked", 1)),
        ([], ("exhausted", 3)),
        (["Not yet.", "Nor now.", COMPLETE], ("complete", 3)),
        (["Not yet.", IrisModelError("Refused.")], ("paused", 2)),
    ],
)
async def test_a_goal_starts_run_after_run_until_it_stops(managing, steps, expected):
    manager = managing(model := Learner(*steps))
    await manager.goal.create("整理账目")
    assert await outcome(manager) == expected
    assert model.requests[0].messages[-1].text.startswith("Your goal, in round 1 of 3: 整理账目")
    assert len(await manager.runner.list_runs("s")) == expected[1]


async def test_a_goal_survives_a_restart_and_a_wait_and_still_stops_at_its_rounds(managing):
    gated = tool(name="pay", approval=True)(lambda: "paid")
    first = managing(model := Learner("Round one.", call("pay")), tools=[gated])
    await first.goal.create("Pay.")
    assert await outcome(first) == ("active", 2)
    await first.runner.aclose()

    second = managing(model, tools=[gated])
    (run, _) = await second.runner.list_runs("s")
    await answer(second.runner, await second.runner.get_result(run.run_id), Approve())
    await second.goal.resume()
    assert await outcome(second) == ("exhausted", 3)
    assert (await second.goal.resume()).max_rounds == 6 and await outcome(second) == ("exhausted", 6)


async def test_a_person_edits_pauses_and_completes_it_while_a_round_is_at_work(managing):
    async def meanwhile(request):
        await elsewhere.goal.edit("Second aim.")
        return call("get_goal")

    async def pausing(request):
        await elsewhere.goal.pause()
        return COMPLETE

    manager, elsewhere = managing(model := Learner(meanwhile, pausing)), managing(Learner())
    await manager.goal.create("First aim.")
    assert await outcome(manager) == ("paused", 1) and "The goal is paused" in model.last_result.text
    assert "Second aim." in model.requests[1].messages[-1].text
    with pytest.raises(IrisRunStateError, match="has a goal"):
        await manager.goal.create("Another.")
    assert (await manager.goal.complete()).status == "complete"
    with pytest.raises(IrisRunStateError, match="is complete"):
        await manager.goal.resume()
    await manager.goal.clear()
    assert await elsewhere.goal.status() is None
    with pytest.raises(IrisInputError, match="empty"):
        await manager.goal.create(" ")


async def test_an_interrupt_pauses_it_and_a_persons_input_comes_between_rounds(managing):
    manager = managing(model := Learner(never))
    await manager.goal.create("Aim.")
    await until(lambda: model.requests)
    await manager.interrupt()
    assert await outcome(manager) == ("paused", 1)

    async def typing(request):
        await manager.submit("By the way.", mode="follow_up")
        return "Round two."

    model.steps += [typing, "Noted.", COMPLETE]
    await manager.goal.resume()
    assert await outcome(manager) == ("complete", 3)
    inputs = [message.text for message in await manager.runner.get_messages("s") if message.role == "user"]
    assert inputs[2:] == ["By the way.", "Go on working towards this goal: Aim."]


async def test_without_the_keys_there_is_a_clear_error(agents):
    with pytest.raises(IrisConfigError, match=r"goal\.enabled"):
        await SessionManager(agents.runner(), "s").goal.status()
    with pytest.raises(IrisConfigError, match=r"todo\.enabled"):
        await agents.runner().get_checklist("s")


@pytest.mark.parametrize(
    ("replies", "status"),
    [
        (["Not yet.", COMPLETE, "Done."], 0),
        (["No."] * 3, 1),
        ([call("report_goal", status="blocked"), "Stuck."], 1),
    ],
)
def test_run_with_a_goal_exits_0_only_when_it_is_reported_complete(agents, managing, replies, status):
    agents.server.add(*replies)
    for _ in range(2 - ("Stuck." in replies)):
        done = iris("run", agents.path, "--goal", "Tidy up.", "--session-id", "s")
        assert (done.returncode, done.stdout, len(agents.server.requests)) == (
            status,
            f"{replies[-1]}\n",
            len(replies),
        )


def test_run_with_a_goal_stops_at_a_question_or_declines_it(agents):
    agents.declare(goal={"enabled": True}, tools={"builtin": ["human.ask"]})
    agents.server.add(call("ask_question", question="Which?"), "Round one.", COMPLETE, "Done.")
    command = ("run", agents.path, "--goal", "Aim.", "--session-id", "s")
    assert iris(*command).returncode == 3
    assert iris(*command, "--on-approval", "reject").stdout == "Done.\n"


def test_chat_has_goal_and_todo(agents, managing):
    agents.server.add([call("write_todos", todos=[{"text": "Sweep", "status": "done"}]), COMPLETE], "Done.")
    done = iris("chat", agents.path, stdin=b"/goal\n/goal Tidy the shed\n/goal\n/todo\n/goal pause\n")
    for expected in (
        "There is no goal.",
        "Goal complete, after 1 of 3 rounds: Tidy the shed",
        "[x] Sweep",
        "cli.md",
    ):
        assert expected in done.stderr


def todos(**statuses):
    return call("write_todos", todos=[{"text": text, "status": status} for text, status in statuses.items()])


async def test_the_model_sets_and_sees_its_checklist_and_is_reminded_once(agents, managing):
    model = Learner(todos(读="done", Write="in_progress", Test="pending"), "Finished?", "Left open.")
    runner = managing(model).runner
    result = await runner.start("go", session_id="../A b", run_id="r")
    (path,) = (agents.workspace / ".iris/todos").iterdir()
    assert path.read_text() == "- [x] 读\n- [-] Write\n- [ ] Test\n" and model.sent.endswith(
        path.read_text().strip()
    )
    assert result.text == "Left open." and model.sent.count("still has open items (2)") == 1
    assert (await runner.explain("r")).verified and (await runner.replay("r")).same
    last_step = await runner.start("go", session_id="../A b", limits=RunLimits(max_model_steps=1))
    assert last_step.text == "done"
    await runner.delete_session("../A b")
    assert not path.exists()


async def test_a_persons_edit_is_read_and_never_overwritten(agents, managing):
    path = agents.workspace / ".iris/todos/s.md"

    def meanwhile(request):
        path.write_bytes("# Plan\r\n\r\n* [ ] One\r\nMind the step.\r\n  1. [X] Mine\r\n".encode("utf-8-sig"))
        return todos(One="done")

    model = Learner(todos(One="pending"), meanwhile, todos(One="done", Two="done", Mine="done"))
    await managing(model).runner.start("go", session_id="s")
    assert "Look again" in model.requests[2].messages[-2].text and model.requests[2].messages[
        -1
    ].text.endswith("[x] Mine")
    written = "# Plan\r\n\r\n* [x] One\r\n- [x] Two\r\nMind the step.\r\n  1. [x] Mine\r\n"
    assert path.read_bytes() == written.encode("utf-8-sig")


async def test_a_checklist_that_cannot_be_read_stops_no_run(agents, managing):
    (agents.workspace / ".iris/todos").mkdir(parents=True)
    (agents.workspace / ".iris/todos/s.md").write_bytes("- [ ] 待办".encode("gbk"))
    model = Learner(todos(One="done"))
    assert (await managing(model).runner.start("go", session_id="s")).text == "done"
    assert "Save it as UTF-8" in model.last_result.text


async def test_a_report_on_an_objective_that_has_since_been_edited_is_refused(managing):
    async def meanwhile(request):
        await manager.goal.edit("A and B.")
        return COMPLETE

    manager = managing(Learner(meanwhile))
    await manager.goal.create("A.", max_rounds=2)
    assert await outcome(manager) == ("exhausted", 2)
    assert (await manager.goal.resume()).max_rounds == 4


async def test_resuming_recovers_a_killed_round_and_grants_none_after_an_interrupted_last_one(managing):
    store, model = InMemoryStore(), Learner()
    dying = managing(model, store=MortalStore(store, 2))
    await dying.goal.create("Aim.", max_rounds=2)
    await dying.wait()
    assert (await store.list_runs(RunQuery()))[0].phase == "active"
    model.steps += ["Round one.", never]
    manager = managing(model, store=store)
    await manager.goal.resume()
    await until(lambda: not model.steps)
    await manager.interrupt()
    await manager.goal.resume()
    assert await outcome(manager) == ("exhausted", 2)


async def test_items_that_the_model_was_not_shown_and_their_wording_stay(agents, managing):
    (path := agents.workspace / ".iris/todos/s.md").parent.mkdir(parents=True)
    path.write_text(f"- [ ] {'x' * 600}\n  a note\n" + "".join(f"- [ ] {n}\n" for n in range(1, 130)))
    model = Learner(todos(**{"x" * 500: "done", "new": "done"}))
    await managing(model).runner.start("go", session_id="s")
    assert "30 more follow" in model.requests[0].messages[-1].text
    assert path.read_text() == f"- [x] {'x' * 600}\n  a note\n- [x] new\n" + "".join(
        f"- [ ] {n}\n" for n in range(100, 130)
    )
