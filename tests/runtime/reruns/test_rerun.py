"""A recorded run, given to today's configuration and a live model."""

import asyncio
import json
import sqlite3
from contextlib import closing

import pytest
from pydantic import BaseModel

from iris.context import ContextContribution
from iris.exceptions import IrisConfigError, IrisModelError, IrisNotFoundError, IrisRunStateError
from iris.harness import AgentRunRequest, Answer, Approve, Reject, SessionManager, ToolOutput
from iris.hooks import Hook
from iris.testing import ScriptedModel, call
from support.agents import answer
from support.command_line import iris
from support.families import FamilyModel, declare_family, delegate, last_result
from support.postgres import execute

pytestmark = pytest.mark.usefixtures("shop")

FIND, REFUND = call("find", order=7), call("refund", dollars=50)
PRICED = {"prices": {"input": 1000, "output": 2000}}


async def record(agents, *steps, responses=(), run_id="r", runner=None, **options):
    runner = runner or agents.runner(model_client=ScriptedModel(*steps))
    result = await runner.start("Refund order 7.", run_id=run_id, **options)
    for response in responses:
        result = await answer(runner, result, response)
    assert result.run.stop_reason == "completed"


async def rerun(agents, *steps, **options):
    model = ScriptedModel(*steps)
    return await agents.runner(model_client=model).rerun("r", **options), model


def effects(agents):
    return (agents.workspace / "effects").read_text().split()


def seen(request):
    return [(message.role, message.text) for message in request.messages]


def everything(agents, url):
    files = {p: p.read_bytes() for p in agents.folder.rglob("*") if p.is_file() and ".db" not in p.name}
    rows = []
    for database in sorted(agents.folder.rglob("*.db")):
        with closing(sqlite3.connect(database)) as connection:
            rows += connection.iterdump()
    for (table,) in execute(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'iris'") if url else ():
        rows += sorted(map(str, execute(url, f"SELECT * FROM iris.{table}")))
    return files, rows


async def test_payments_writes_commands_memory_and_a_subagent_leave_every_file_and_row(agents, backend):
    log = {"type": "command", "command": "echo hook >> effects"}
    declare_family(
        agents,
        {"clerk": {"tools": {"builtin": ["file.write"], "python": {"functions": ["shop:refund"]}}}},
        builtin=["file.read", "file.write", "file.edit", "exec.command", "memory.remember"],
        memory={"enabled": True},
        todo={"enabled": True},
        hooks=[
            {"name": event, "event": event, "handler": log}
            for event in ("run.started", "tool.before", "tool.after", "run.finished")
        ],
    )
    scripts = {
        "parent": [
            call("write_todos", todos=[{"text": "Pay", "status": "done"}]),
            call("write_file", file_path="a.txt", content="old"),
            call("edit_file", file_path="a.txt", old_string="old", new_string="new"),
            call("exec_command", command="echo command >> effects; rm a.txt"),
            call("memory_remember", text="Order 7 was refunded."),
            delegate(),
            last_result,
        ],
        "clerk": [
            call("refund", dollars=500),
            call("write_file", file_path="b.txt", content="b"),
            last_result,
        ],
    }

    class Steps(FamilyModel):
        async def complete(self, request, on_delta=None):
            # The checklist follows the history, as a user's message.
            whole = request.messages[: len(request.messages) - request.passing_messages]
            return await super().complete(request.model_copy(update={"messages": whole}), on_delta)

    first, second, events = Steps(**scripts), Steps(**scripts), []
    await record(agents, runner=agents.runner(model_client=first), responses=[Approve()] * 6)
    assert {"refund", "command", "hook"} == set(effects(agents))
    runner = agents.runner(model_client=second, listeners=[events.append])
    before = everything(agents, backend.url)
    report = await runner.rerun("r", live_reads=True)
    assert (report.verdict, len(report.after.calls), report.after.text) == ("same", 8, "Created b.txt.")
    assert everything(agents, backend.url) == before and before[1] and not events
    assert list(map(seen, second.requests)) == list(map(seen, first.requests))
    assert (report.after.usage, report.after.calls) == (report.before.usage, report.before.calls)


async def test_the_model_gets_todays_prompt_and_the_history_and_context_as_they_stood(agents, shop):
    class Clock:
        time = "9:00"

        async def collect(self, scope):
            return [ContextContribution(key="time", text=self.time)]

    shop(memory={"enabled": True})
    model, clock = ScriptedModel("Hello.", FIND, "Found.", "Later.", FIND, "Again."), Clock()
    runner = agents.runner(model_client=model, context_source=clock)
    item = await runner.memory.add("We use euros.")
    for run_id in ("earlier", "r", "later"):
        await runner.enqueue(AgentRunRequest(input=f"I am {run_id}.", session_id="s", run_id=run_id))
    await runner.advance("s")
    clock.time = "17:00"
    await runner.memory.update(item.item_id, "We use yen.")
    shop(memory={"enabled": True}, system="Be new.")
    report = await agents.runner(model_client=model, context_source=clock).rerun("r")
    assert (report.verdict, report.before.text, report.after.text) == ("same", "Found.", "Again.")
    assert list(map(seen, model.requests[4:])) == list(map(seen, model.requests[1:3]))
    assert model.requests[4].system == "Be new."


@pytest.mark.parametrize(
    ("again", "position", "before", "after"),
    [
        ([call("find", order=8), FIND], 0, "find", "find"),
        ([FIND, call("refund", dollars=51)], 1, "refund", "refund"),
        ([FIND, "No refund."], 1, "refund", None),
        ([FIND, REFUND, REFUND], 2, None, "refund"),
        ([REFUND, FIND, "Done."], 0, "find", "refund"),
        ([call("made_up")], 0, "find", "made_up"),
    ],
)
async def test_the_first_differing_call_is_shown(agents, again, position, before, after):
    await record(agents, FIND, REFUND, "Done.")
    report, _ = await rerun(agents, *again)
    found = report.difference
    assert (report.verdict, report.after.error, found.position) == ("diverged", None, position)
    assert [side and side.tool for side in (found.before, found.after)] == [before, after]
    assert effects(agents) == ["find", "refund"]


async def test_neither_the_order_of_keys_nor_that_of_neighbouring_reads_is_a_difference(agents):
    await record(agents, [call("find", order=7, detail=True), call("find", order=8)], "Done.")
    report, model = await rerun(agents, call("find", order=8), call("find", detail=True, order=7), "Done.")
    assert report.same and last_result(model.requests[1]) == "Order 8 cost $500."
    assert not (await rerun(agents, call("find", detail=1, order=7)))[0].same


async def test_approvals_edits_rejections_answers_and_outputs_are_the_recorded_ones(agents):
    steps = [
        [call("refund", dollars=500), call("refund", dollars=600)],
        call("ask_question", question="Why?"),
    ]
    steps += [call("locate"), "Done."]
    responses = [
        Approve(arguments={"dollars": 150}),
        Reject("Once."),
        Answer("Broken."),
        ToolOutput("Lost.", True),
    ]
    first = ScriptedModel(*steps)
    await record(agents, runner=agents.runner(model_client=first), responses=responses)
    report, second = await rerun(agents, *steps)
    assert report.same and seen(second.requests[-1]) == seen(first.requests[-1])
    assert effects(agents) == ["refund"]


@pytest.mark.parametrize(
    ("then", "responses", "today", "reason"),
    [
        ("allow", [], "deny", "fails today"),
        ("deny", [], "allow", "Today it would run"),
        ("confirm", [Reject()], "allow", "nobody would be asked"),
        ("confirm", [Approve(arguments={"file_path": "b", "content": ""})], "allow", "nobody would be asked"),
        ("confirm", [Approve()], "allow", None),
        ("allow", [], "confirm", None),
        ("deny", [], "deny", None),
    ],
)
async def test_a_call_whose_fate_changes_is_a_difference(agents, shop, then, responses, today, reason):
    steps = [call("write_file", file_path="a", content=""), "Done."]
    shop(permissions={"writes": then})
    await record(agents, *steps, responses=responses)
    shop(permissions={"writes": today})
    report, _ = await rerun(agents, *steps)
    assert reason in report.difference.reason if reason else report.same


async def test_of_python_hooks_and_middleware_only_guards_run(agents):
    called = []

    class Around:
        async def wrap_tool_call(self, request, call_next):
            called.append("middleware")

    def note(given):
        called.append((given.event, given.is_rerun))

    await record(agents, REFUND, "Done.")
    hooks = [
        Hook(name=e, event=e, handler=note)
        for e in ("run.started", "tool.before", "tool.after", "run.finished")
    ]
    runner = agents.runner(
        model_client=ScriptedModel(REFUND, "Done."), hooks=hooks, tool_middlewares=[Around()]
    )
    assert (await runner.rerun("r")).same and called == [("tool.before", True)]


async def test_live_reads_answer_only_reads_that_need_no_approval(agents):
    await record(agents, FIND, "Done.")
    (agents.workspace / ".env").write_text("A=never-sent")
    report, _ = await rerun(agents, call("find", order=8), last_result, live_reads=True)
    assert (report.verdict, report.after.text) == ("diverged", "Order 8 cost $500.")
    for unrecorded in (REFUND, call("read_file", file_path=".env")):
        report, model = await rerun(agents, unrecorded, last_result, live_reads=True)
        assert (report.after.calls[0].fate, len(model.requests)) == ("unrecorded", 1)
    assert effects(agents) == ["find", "find"]


async def test_a_skill_is_loaded_as_it_is_today(agents, shop):
    (skill := agents.workspace / ".agents/skills/refunds/SKILL.md").parent.mkdir(parents=True)
    skill.write_text("---\nname: refunds\ndescription: Refunds.\n---\nPay at once.")
    shop(skills={"enabled": True})
    await record(agents, call("load_skill", name="refunds"), "Done.")
    skill.write_text(skill.read_text().replace("at once", "later"))
    report, _ = await rerun(agents, call("load_skill", name="refunds"), last_result)
    assert report.same and "Pay later." in report.after.text


async def test_a_subagent_that_differs_is_the_parents_difference(agents):
    declare_family(agents, {"clerk": {"tools": {"python": {"functions": ["shop:find"]}}}})
    parent = [delegate(), last_result]
    await record(
        agents, runner=agents.runner(model_client=FamilyModel(parent=parent, clerk=[FIND, "Found."]))
    )
    runner = agents.runner(model_client=FamilyModel(parent=parent, clerk=[call("find", order=8)]))
    report = await runner.rerun("r")
    assert (str(report.difference.after), report.after.text) == ('[clerk] find({"order":8})', "")
    child = (await runner.list_runs(subagents=True))[0]
    assert (await runner.rerun(child.run_id)).difference.after.arguments == {"order": 8}


async def test_steering_a_long_result_and_a_summarised_history_are_as_they_were(agents):
    async def steer():
        await manager.submit("And be quick.")
        return "long " * 20_000

    steps = [call("steer"), call("context_read", ref="m6", offset=8000, limit=9), "Done."]
    model = ScriptedModel("One.", "Two.", "A summary.", *steps, "Later.", "Another summary.", *steps)
    runner = agents.runner(model_client=model, tools=[steer])
    async with SessionManager(runner, "s") as manager:
        for text in ("first " * 9000, "second " * 9000):
            await runner.start(text, session_id="s")
        assert await runner.compact("s")
        run = (await (await manager.submit("Go.")).result()).run
    await runner.start("later " * 9000, session_id="s")
    assert await runner.compact("s")
    assert (await runner.rerun(run.run_id)).same
    assert list(map(seen, model.requests[-3:])) == list(map(seen, model.requests[3:6]))


async def test_an_answer_that_no_longer_fits_or_a_model_that_is_down_is_a_failure(agents):
    class Verdict(BaseModel):
        paid: bool

    await record(agents, '{"paid": true}', output_type=Verdict)
    assert (await rerun(agents, '{"paid": false}'))[0].after.output == {"paid": False}
    for steps, code in (
        (["{}", "{}"], "invalid_output"),
        ([IrisModelError("Down.")], "model_request_rejected"),
    ):
        report, _ = await rerun(agents, *steps)
        assert (report.verdict, report.after.error.code) == ("failed", code)


async def test_several_run_at_once_and_stop_when_the_money_is_spent(agents, shop):
    shop(model=PRICED)
    for run_id in "abcdef":
        await record(agents, FIND, "Done.", run_id=run_id)
    together = asyncio.Barrier(2)

    async def reply(request):
        await together.wait()
        return FIND if len(request.messages) == 1 else "Done."

    runner = agents.runner(model_client=ScriptedModel(*[reply] * 12))
    reports = [one async for one in runner.rerun_many(list("abcdef"), concurrency=2, max_cost_usd=0.07)]
    assert [(one.run_id, one.verdict[1]) for one in reports] == list(zip("abcdef", "aakkkk", strict=True))
    assert sum(one.after.usage.cost_usd or 0 for one in reports) == pytest.approx(0.08)
    shop()
    with pytest.raises(IrisConfigError, match="price"):
        await agents.runner().rerun("a", max_cost_usd=1)


async def test_a_wrong_id_is_found_before_any_request(agents):
    await record(agents, "Done.")
    runner = agents.runner(model_client=(model := ScriptedModel(call("refund", dollars=500))))
    await runner.start("Wait.", run_id="waiting")
    for run_id, error in (("none", IrisNotFoundError), ("waiting", IrisRunStateError)):
        with pytest.raises(error, match=run_id):
            await anext(runner.rerun_many(["r", run_id]))
    with pytest.raises(IrisNotFoundError):
        await runner.for_owner("bo").rerun("r")
    assert len(model.requests) == 1


def test_the_command_reports_and_exits_by_the_verdicts(agents, shop):
    path = shop(model=PRICED)
    assert iris("rerun", path, "--limit", 5).returncode == iris("rerun", path).returncode == 2
    agents.server.add(FIND, "First.", REFUND, "Second.")
    for run_id in "ab":
        iris("run", path, "Go.", "--run-id", run_id)
    agents.server.add(FIND, "Again\x1b[2J.", call("refund", dollars=90))
    done = iris("rerun", path, "--since", "2020-01-01", "--jobs", 1)
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert done.returncode == 1 and "\x1b" not in done.stdout
    assert {"[2/2] diverged b Go.", "dollars: 50 dollars: 90", "2 runs: 1 same, 1 diverged."} <= set(lines)
    assert "used 2 steps, 30 tokens, $0.0400 1 step, 15 tokens, $0.0200" in lines
    agents.server.add(REFUND, "Same.")
    done = iris("rerun", path, "--limit", 1, "--json", "--model", "openai/other")
    [report] = json.loads(done.stdout)["runs"]
    assert (done.returncode, report["run_id"], report["after"]["text"]) == (0, "b", "Same.")
    assert agents.server.requests[-1]["model"] == "other"


async def test_a_run_that_failed_is_not_the_same_as_a_model_that_is_down(agents):
    await agents.runner(model_client=ScriptedModel(IrisModelError("Refused."))).start("Go.", run_id="r")
    assert (await rerun(agents, IrisModelError("Down.")))[0].verdict == "failed"
