import asyncio
import json

import pytest

from iris import IrisConfigError
from iris.exceptions import IrisConflictError, IrisRunStateError
from iris.harness import Approve, Reject, RunLimits, SessionManager, TextDelta
from iris.hooks import Hook
from iris.store import InMemoryStore
from iris.testing import call
from support.agents import FastClock, answer, never, tool_results, until
from support.command_line import iris
from support.crashes import Killed, MortalStore
from support.families import FamilyModel, declare_family, delegate, last_result
from support.sandboxes import MODES, command_keys

READER, WRITER = {"tools": {"builtin": ["file.read"]}}, {"tools": {"builtin": ["file.read", "file.write"]}}
SHELL = {"tools": {"builtin": ["exec.command"]}}
FREE = {"writes": "allow", "execute": "allow"}
COMMAND_HOOK = {"name": "h", "event": "run.started", "handler": {"type": "command", "command": "touch a"}}
LOOKING = "from iris import tool\n@tool(capabilities=['read'], approval=True)\ndef look(): return 'seen'"
WRITE = call("write_file", file_path="new.txt", content="text")


def relaying(*steps, **more):
    """The parent answers with the child's answer, and the child with its last result."""
    return FamilyModel(parent=[delegate(), last_result], kid=[*steps, last_result], **more)


async def test_a_child_has_its_own_conversation_and_shows_in_its_parents_stream(agents):
    (agents.workspace / "a.txt").write_text("the text")
    declare_family(agents, {"kid": READER})
    model, heard = relaying(call("read_file", file_path="a.txt")), []
    runner = agents.runner(model_client=model, listeners=[heard.append])
    *items, result = [item async for item in runner.stream("private", run_id="r", metadata={"user": 7})]
    assert "the text" in result.text and result.run.usage.total_tokens == 4 * 15
    assert (
        "private" not in repr(model.requests[1])
        and "- kid: The kid." in model.requests[0].tools[0].description
    )

    assert [run.run_id for run in await runner.list_runs(limit=1)] == ["r"]
    child, _ = await runner.list_runs(subagents=True)
    assert (child.parent_run_id, child.agent_id, child.metadata) == ("r", "kid", {"user": 7})
    assert {item.subagent_run_id for item in items if isinstance(item, TextDelta)} == {child.run_id, None}
    assert heard == [item for item in items if not isinstance(item, TextDelta)]
    _, applied = (event.configuration for event in heard if event.kind == "configuration.applied")
    assert (applied.agent_config.name, applied.storage.path) == ("kid", str(agents.database))
    origins = {dependency.kind: dependency.origin for dependency in applied.dependencies}
    assert (origins["store"], origins["model_client"]) == ("configured", "injected")
    assert (await runner.explain(child.run_id)).verified and (await runner.replay(child.run_id)).same


async def test_replay_finds_a_change_to_a_child(agents):
    declare_family(agents, {"kid": READER})
    await agents.runner(model_client=FamilyModel(parent=[delegate(), "done"], kid=["x"])).start(
        "go", run_id="r"
    )
    assert (await agents.runner().replay("r")).same

    declare_family(agents, {"kid": READER | {"system": "changed"}})
    report, (child, _) = await agents.runner().replay("r"), await agents.runner().list_runs(subagents=True)
    assert (report.same, report.run_id, report.subagent_run_id) == (False, "r", child.run_id)


@pytest.mark.parametrize("response", [Approve(actor="me"), Reject("No.", actor="me")])
async def test_a_childs_approval_surfaces_on_the_parent_and_another_process_answers(agents, response):
    declare_family(agents, {"kid": WRITER})
    waiting = await agents.runner(model_client=relaying(WRITE)).start("go")
    pending, runner = waiting.pending_interaction, agents.runner(model_client=relaying(WRITE))
    assert (pending.tool_name, pending.prompt[:5], waiting.run.usage.total_tokens) == (
        "write_file",
        "[kid]",
        30,
    )
    child = await runner.get_run(pending.subagent_run_id)
    for behind_its_back in (
        runner.resume(child.run_id, interaction_id=pending.interaction_id, response=Approve()),
        runner.recover(child.run_id),
        runner.cancel(child.run_id),
        runner.start("more", session_id=child.session_id),
        runner.delete_session(child.session_id),
    ):
        with pytest.raises(IrisRunStateError, match="is a subagent's"):
            await behind_its_back

    result = await answer(runner, waiting, response)
    assert (agents.workspace / "new.txt").exists() == (response.type == "approve") != ("No." in result.text)
    assert [e.response for e in await runner.list_events(child.run_id) if hasattr(e, "response")] == [
        response
    ]


async def test_always_for_a_child_is_not_always_for_its_parent(agents):
    declare_family(agents, {"kid": WRITER}, builtin=["file.write"])
    other, third = (call("write_file", file_path=name, content="") for name in "bc")
    runner = agents.runner(model_client=FamilyModel(parent=[delegate(), third], kid=[WRITE, other, "done"]))
    waiting = await answer(runner, await runner.start("go"), Approve(always=True))
    assert waiting.pending_interaction.arguments["file_path"] == "c" and (agents.workspace / "b").exists()


@pytest.mark.parametrize(("child", "most"), [(READER, 3), (WRITER, 1)])
async def test_only_children_that_can_only_read_run_at_once(agents, child, most):
    at_work, seen = set(), []

    async def work(request):
        at_work.add(task := request.messages[0].text)
        await until(lambda: len(at_work) >= most or seen)
        await asyncio.sleep(0.02)
        seen.append(len(at_work))
        at_work.remove(task)
        return task

    declare_family(agents, {"kid": child})
    runner = agents.runner(
        model_client=FamilyModel(parent=[[delegate(n) for n in "abc"], "done"], kid=[work])
    )
    assert [result.text for result in await tool_results(runner, await runner.start("go"))] == list("abc")
    assert max(seen) == most


async def test_children_that_wait_side_by_side_are_asked_about_one_at_a_time(agents):
    (agents.folder / "looking.py").write_text(LOOKING)
    declare_family(agents, {"kid": {"tools": {"python": {"functions": ["looking:look"]}}}})
    model = FamilyModel(parent=[[delegate("a"), delegate("b")], "done"], kid=[call("look"), last_result])
    runner = agents.runner(model_client=model)
    result = await answer(runner, await answer(runner, await runner.start("go"), Reject()), Approve())
    first, second = await tool_results(runner, result)
    assert "declined" in first.text and second.text == "seen" and result.run.usage.total_tokens == 6 * 15


@pytest.mark.parametrize("state", ["working", "waiting", "no longer listed"])
async def test_cancel_reaches_the_children_first(agents, state):
    declare_family(agents, {"kid": READER if state == "working" else WRITER})
    model = FamilyModel(parent=[[delegate(), delegate()]], kid=[never if state == "working" else WRITE])
    running = asyncio.create_task(agents.runner(model_client=model).start("go", run_id="r"))
    await until(lambda: len(model.requests) == 3 or running.done())
    if state == "no longer listed":
        agents.declare()
    other = agents.runner()
    await other.cancel("r")
    await running
    *children, parent = await other.list_runs(subagents=True)
    assert {run.stop_reason for run in (parent, *children)} == {"cancelled"} and children
    assert all(child.finished_at <= parent.finished_at for child in children)


async def test_a_child_spends_from_its_parents_tokens(agents):
    declare_family(agents, {"kid": READER})
    model = relaying(*[call("read_file", file_path="a")] * 40)
    result = await agents.runner(model_client=model).start("go", limits=RunLimits(max_total_tokens=100))
    assert (result.run.stop_reason, result.run.usage.total_tokens, len(model.requests)) == (
        "budget_exhausted",
        105,
        7,
    )


@pytest.mark.parametrize(
    ("asked", "why"),
    [
        (delegate(agent="nobody"), "The agents are: kid"),
        (delegate(), "ended as failed"),
        (delegate(" "), "prompt"),
    ],
)
async def test_a_delegation_that_fails_is_an_error_result(agents, asked, why):
    declare_family(agents, {"kid": {}})
    model = FamilyModel(parent=[asked, last_result], kid=[RuntimeError("broken")])
    assert why in (await agents.runner(model_client=model).start("go")).text


@pytest.mark.parametrize(
    ("parent", "asked", "outcome"),
    [
        ({"writes": "deny"}, WRITE, "permissions.writes is deny"),
        ({"writes": "confirm"}, WRITE, None),
        (
            {"writes": "allow"},
            call("write_file", file_path="../out.txt", content=""),
            "outside the workspace",
        ),
        ({"writes": "allow"}, call("read_file", file_path="../agent.yaml"), "outside the workspace"),
        ({"writes": "allow", "workspace": "."}, call("write_file", file_path="kid.yaml", content=""), None),
        ({"writes": "allow", "workspace": "."}, call("write_file", file_path="team.yaml", content=""), None),
        ({"workspace": "."}, call("read_file", file_path=".iris/session.db"), "closed to tools"),
    ],
    ids=str,
)
async def test_a_child_gains_no_permission_and_no_folder(agents, parent, asked, outcome):
    declare_family(agents, {"kid": WRITER | {"permissions": FREE}}, permissions=parent)
    reads = [call("read_file", file_path=name) for name in ("kid.yaml", "team.yaml")]
    result = await agents.runner(model_client=relaying(reads, asked)).start("go")
    assert outcome in result.text if outcome else result.pending_interaction
    assert not list(agents.workspace.iterdir()) and not (agents.folder / "out.txt").exists()


@pytest.mark.parametrize(
    ("parent", "child", "asks"),
    [
        ({"allow_commands": ["echo"]}, FREE, False),
        ({}, FREE | {"allow_commands": ["echo"]}, True),
        ({"allow_commands": ["echo b"]}, {"allow_commands": ["echo"]}, True),
        ({"allow_commands": ["echo"]}, {"allow_commands": ["echo a"]}, False),
        ({"allow_commands": ["echo"]}, {}, True),
        (FREE, {"allow_commands": ["echo"]}, False),
    ],
    ids=str,
)
async def test_a_childs_command_skips_approval_only_if_both_allow_it(agents, parent, child, asks):
    declare_family(agents, {"kid": SHELL | {"permissions": child}}, permissions=parent)
    result = await agents.runner(model_client=relaying(call("exec_command", command="echo a"))).start("go")
    assert bool(result.pending_interaction) == asks


@pytest.mark.parametrize("mode", MODES)
async def test_a_child_runs_commands_in_its_parents_environment_from_its_own_folder(agents, mode):
    (agents.workspace / "sub").mkdir()
    child = SHELL | {"permissions": FREE | {"workspace": "workspace/sub"}}
    declare_family(agents, {"kid": child}, permissions=FREE, command=command_keys(mode))
    model = relaying(call("exec_command", command="ls", cwd=".."), call("exec_command", command="pwd"))
    result = await agents.runner(model_client=model).start("go")
    assert result.text.endswith("\n/workspace/sub" if mode == "docker" else f"\n{agents.workspace}/sub")
    assert "outside the workspace" in last_result(model.requests[2])


@pytest.mark.parametrize(
    ("child", "error"),
    [
        ({"command": {"mode": "native"}}, r"kid.yaml:\d+: command: a subagent shares its parent's"),
        ({"tools": {"subagent": "team.yaml"}}, r"kid.yaml:\d+: tools.subagent: a subagent can't delegate"),
        (
            {"permissions": {"workspace": "elsewhere"}},
            r"kid.yaml:\d+: permissions.workspace: .* doesn't overlap",
        ),
        (SHELL, r"kid.yaml:\d+: tools.builtin: its commands could write"),
        ({"hooks": [COMMAND_HOOK]}, r"kid.yaml:\d+: hooks: a command hook could"),
        ({"modle": "a/b"}, r"kid.yaml:\d+: modle: .*Did you mean 'model'"),
        ({"tools": {"python": {"functions": ["no_module:f"]}}}, r"kid.yaml:\d+: .*no module 'no_module'"),
        (None, r"team.yaml:\d+: agents.kid.path: .*no such file"),
    ],
)
def test_a_child_that_could_not_run_is_an_error_when_the_parent_is_built(agents, child, error):
    declare_family(agents, {"kid": child or {}}, permissions={"writes": "deny"})
    if child is None:
        (agents.folder / "kid.yaml").unlink()
    with pytest.raises(IrisConfigError, match=error):
        agents.runner()


async def test_hooks_and_middleware_are_not_inherited_and_a_wait_passes_through_them(agents):
    seen = []

    class Wrapper:
        async def wrap_tool_call(self, call, call_next):
            try:
                return f"{call.name}: {(await call_next()).text}"
            except Exception:
                return "swallowed"

    declare_family(agents, {"kid": WRITER})
    hooks = [
        Hook(name="h", event=event, handler=lambda event: seen.append((event.agent_id, event.tool_name)))
        for event in ("run.started", "tool.before", "tool.after", "run.finished")
    ]
    model = FamilyModel(parent=[delegate(), last_result], kid=[WRITE, "done"])
    runner = agents.runner(model_client=model, hooks=hooks, tool_middlewares=[Wrapper()])
    assert (await answer(runner, await runner.start("go"), Approve())).text == "subagent: done"
    assert seen == [("tester", name) for name in (None, "subagent", "subagent", None)]


async def test_the_hosts_key_goes_only_to_a_child_at_the_same_endpoint(agents):
    here = {"provider": "openai", "name": "m", "base_url": agents.server.url}
    declare_family(agents, {"same": {"model": here}, "other": {"model": here | {"provider": "gateway"}}})
    runner = agents.runner(delegate(), "a", delegate(agent="other"), "b", "done", api_key="the-hosts-key")
    await runner.start("go")
    assert ["authorization" in headers for headers in agents.server.headers] == [
        True,
        True,
        True,
        False,
        True,
    ]


@pytest.mark.parametrize("last", ["done", WRITE], ids=["finished", "waiting"])
async def test_deleting_a_conversation_erases_its_children(agents, last):
    (agents.workspace / "a.txt").write_text("only-the-child-saw-this")
    declare_family(agents, {"kid": WRITER})
    model = FamilyModel(parent=[delegate(), "done"], kid=[call("read_file", file_path="a.txt"), last])
    async with agents.runner(model_client=model) as runner, SessionManager(runner, "s") as manager:
        await manager.submit("go")
        await manager.wait()
        assert (await runner.delete_session("s")).runs == 2 and await runner.list_runs(subagents=True) == []
    assert b"only-the-child" not in agents.database.read_bytes()


def test_the_command_line_shows_a_childs_calls_and_resumes_through_the_parent(agents):
    here = {"provider": "openai", "name": "m", "base_url": agents.server.url}
    declare_family(agents, {"kid": WRITER | {"model": here}})
    agents.server.add(delegate(), WRITE, "The child's words.", "The parent's words.")
    waiting = iris("run", agents.path, "go", "--run-id", "r", "--json")
    assert waiting.returncode == 3 and "  [kid] → write_file" in waiting.stderr
    interaction = json.loads(waiting.stdout)["pending_interaction"]["interaction_id"]
    assert (
        iris("resume", agents.path, "r", "--interaction", interaction, "--approve").stdout
        == "The parent's words.\n"
    )
    assert "kid, as run_" in iris("explain", agents.path, "r").stdout


SLOW_PAYMENT = """
import asyncio
from iris.tools import ToolContext

async def pay(context: ToolContext):
    (context.workspace / "paid").touch()
    await asyncio.Event().wait()
"""


async def test_a_displaced_parent_leaves_its_child_to_the_new_holder(agents):
    class Slow:
        """Enters the child only after the old holder has let go."""

        async def wrap_tool_call(self, call, call_next):
            await asyncio.wait([old])
            return await call_next()

    (agents.folder / "slow_payment.py").write_text(SLOW_PAYMENT)
    declare_family(agents, {"kid": {"tools": {"python": {"functions": ["slow_payment:pay"]}}}})
    old = asyncio.create_task(agents.runner(model_client=relaying(call("pay"))).start("go", run_id="r"))
    await until((agents.workspace / "paid").exists)
    new = agents.runner(model_client=relaying(call("pay")), tool_middlewares=[Slow()])
    assert (await new.recover("r", force=True)).run.stop_reason == "outcome_unknown"
    assert isinstance(old.exception(), IrisConflictError)


async def test_a_child_that_has_begun_and_cannot_get_ready_leaves_the_run_as_it_was(agents):
    declare_family(agents, {"kid": WRITER})
    waiting = await agents.runner(model_client=relaying(WRITE)).start("go", run_id="r")
    with pytest.raises(IrisConfigError, match="no API key"):
        await answer(agents.runner(), waiting, Approve())
    assert "Created" in (await answer(agents.runner(model_client=relaying(WRITE)), waiting, Approve())).text


async def test_a_childs_wait_is_timed_on_its_parent_so_an_answer_in_time_stands(agents):
    declare_family(agents, {"kid": WRITER})
    store, clock, limits = InMemoryStore(), FastClock(), RunLimits(interaction_timeout_seconds=60)

    def runner(store):
        return agents.runner(model_client=relaying(WRITE), store=store, clock=clock)

    answered, ignored = [await runner(store).start("go", limits=limits) for _ in range(2)]
    with pytest.raises(Killed):
        await answer(runner(MortalStore(store, 0, after=True)), answered, Approve())
    await clock.sleep(61)
    assert (await answer(runner(store), ignored, Approve())).run.stop_reason == "interaction_expired"
    assert "Created" in (await runner(store).recover(answered.run.run_id)).text


async def test_a_wait_passes_through_a_task_group_in_middleware(agents):
    class Grouping:
        async def wrap_tool_call(self, call, call_next):
            async with asyncio.TaskGroup() as group:
                task = group.create_task(call_next())
            return task.result()

    declare_family(agents, {"kid": WRITER})
    assert (
        await agents.runner(model_client=relaying(WRITE), tool_middlewares=[Grouping()]).start("go")
    ).pending_interaction


def test_ordinary_children_are_accepted_and_checked_with_their_parent(agents, tmp_path_factory):
    (agents.folder / "skills/broken").mkdir(parents=True)
    (agents.folder / "skills/broken/SKILL.md").write_text("no front matter")
    child = SHELL | {
        "permissions": {"writes": "deny"},
        "skills": {"enabled": True, "root": str(agents.folder / "skills")},
    }
    declare_family(agents, {"kid": child}, permissions={"writes": "deny"}, command={"mode": "docker"})
    assert "A skill was skipped" in iris("check", agents.path).stderr
    (elsewhere := tmp_path_factory.mktemp("elsewhere")).joinpath("sub").mkdir()
    declare_family(agents, {"kid": READER, "inner": READER | {"permissions": {"workspace": "workspace/sub"}}})
    agents.server.add("done")
    assert iris("run", agents.path, "go", "--workspace", elsewhere).stdout == "done\n"


async def test_cancelling_the_task_ends_a_waiting_child_beside_a_working_one(agents):
    (agents.folder / "looking.py").write_text(LOOKING)
    declare_family(agents, {"kid": {"tools": {"python": {"functions": ["looking:look"]}}}, "slow": {}})
    model = FamilyModel(parent=[[delegate(), delegate(agent="slow")]], kid=[call("look")], slow=[never])
    heard = []
    runner = agents.runner(model_client=model, listeners=[lambda event: heard.append(event.kind)])
    running = asyncio.create_task(runner.start("go"))
    await until(lambda: "interaction.requested" in heard and len(model.requests) == 3)
    running.cancel()
    await asyncio.wait([running])
    assert [run.stop_reason for run in await runner.list_runs(subagents=True)] == ["cancelled"] * 3


@pytest.mark.parametrize("at_once", [1, 4])
async def test_a_family_gets_ten_times_the_steps_of_its_run(agents, at_once):
    declare_family(agents, {"child": {}}, limits={"max_model_steps": 11})
    model = FamilyModel(parent=[[delegate()] * at_once] * 11, child=[call("no_such_tool")] * 11)
    result = await agents.runner(model_client=model, store=InMemoryStore()).start("Go.")
    assert len(model.requests) == 110 and result.run.stop_reason == "budget_exhausted"
    assert "and its subagents" in result.error.message
