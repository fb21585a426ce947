"""What a host gives a run's tools, which no store holds."""

import asyncio
from contextvars import ContextVar
from dataclasses import dataclass, field
from threading import Lock

import pytest

from iris import tool
from iris.exceptions import IrisRunStateError
from iris.harness import AgentRunRequest, Approve, SessionManager
from iris.hooks import Hook
from iris.testing import ScriptedModel, call
from iris.tools import ToolContext
from support.agents import answer, tool_results
from support.families import FamilyModel, declare_family, delegate


@dataclass
class Shop:
    token: str
    # It can be neither copied nor pickled, like a real connection.
    lock: object = field(default_factory=Lock)


def whose(context: ToolContext[Shop]):
    return f"{len(context.deps.token)} for {context.owner}"


@tool(approval=True)
def pay(context: ToolContext[Shop]):
    return whose(context)


async def test_tools_hooks_middleware_and_sources_get_the_same_object_and_it_is_never_stored(agents):
    shop, seen = Shop("never-stored"), {}

    def look(context: ToolContext[Shop]):
        seen["tool"] = context.deps

    class Around:
        async def wrap_tool_call(self, request, call_next):
            seen["middleware"] = request.context.deps
            return await call_next()

    class Source:
        async def collect(self, scope):
            seen["source"] = scope.deps
            return []

    hooks = [
        Hook(name=event, event=event, handler=lambda given, event=event: seen.update({event: given.deps}))
        for event in ("run.started", "tool.before", "tool.after", "run.finished")
    ]
    runner = agents.runner(
        call("look"), "Done.", tools=[look], hooks=hooks, tool_middlewares=[Around()], context_source=Source()
    )
    assert (await runner.start("Go.", deps=shop)).text == "Done."
    assert len(seen) == 7 and all(deps is shop for deps in seen.values())
    assert not any(b"never-stored" in file.read_bytes() for file in agents.database.parent.glob("*.db*"))


async def test_a_resume_without_deps_is_refused_and_the_approval_is_not_used_up(agents):
    waiting = await agents.runner(call("pay"), "Paid.", tools=[pay]).start("Go.", deps=Shop("a"), owner="ada")
    later = agents.runner(tools=[pay])
    with pytest.raises(IrisRunStateError, match="deps"):
        await answer(later, waiting, Approve())
    done = await answer(later, waiting, Approve(), deps=Shop("abc"))
    assert [result.text for result in await tool_results(later, done)] == ["3 for ada"]


async def test_a_tool_that_needs_deps_does_not_run_without(agents):
    runner = agents.runner(call("whose"), "No.", tools=[whose])
    [result] = await tool_results(runner, await runner.start("Go."))
    assert result.is_error and "needs deps" in result.text


@pytest.mark.parametrize("is_async", [False, True])
async def test_the_factory_serves_a_worker_and_a_resume_and_given_deps_come_first(agents, is_async):
    def make(owner, metadata):
        return Shop(owner * metadata["times"])

    async def make_later(owner, metadata):
        return make(owner, metadata)

    replies = [call("whose"), call("pay"), call("pay"), "Done."]
    runner = agents.runner(*replies, tools=[whose, pay], deps_factory=make_later if is_async else make)
    await runner.enqueue(AgentRunRequest(input="Go.", session_id="s", owner="ada", metadata={"times": 2}))
    [waiting] = await runner.advance("s")
    done = await answer(runner, await answer(runner, waiting, Approve()), Approve(), deps=Shop("x"))
    assert [result.text[0] for result in await tool_results(runner, done)] == ["6", "6", "1"]


async def test_a_factory_that_raises_leaves_the_run_waiting(agents):
    def broken(owner, metadata):
        raise ConnectionError("the database is down")

    waiting = await agents.runner(call("pay"), tools=[pay]).start("Go.", deps=Shop("a"))
    runner = agents.runner(tools=[pay], deps_factory=broken)
    with pytest.raises(Exception, match="the database is down"):
        await answer(runner, waiting, Approve())
    assert await runner.get_result(waiting.run.run_id) == waiting


async def test_a_subagent_has_its_parents_deps_and_owner_from_a_factory_in_the_yaml(agents):
    (agents.folder / "shop_code.py").write_text(
        "from iris.tools import ToolContext\n"
        "def make(owner, metadata): return [owner]\n"
        "def show(context: ToolContext[list]): return f'{context.deps} {context.owner}'\n"
    )
    child = {"tools": {"python": {"functions": ["shop_code:show"]}}}
    declare_family(agents, {"aide": child}, deps_factory="shop_code:make")
    model = FamilyModel(parent=[delegate(), "Done."], aide=[call("show"), "Shown."])
    await agents.runner(model_client=model).start("Go.", owner="ada")
    assert model.requests[2].messages[-1].text == "['ada'] ada"


async def test_each_submission_has_its_own_deps_and_context_variables(agents):
    request, seen, may_go_on = ContextVar("request"), [], asyncio.Event()

    async def note(context: ToolContext[Shop]):
        await may_go_on.wait()
        seen.append((context.deps.token, request.get()))

    runner = agents.runner(model_client=ScriptedModel(*[call("note"), "Done."] * 3), tools=[note])
    async with SessionManager(runner, "s") as manager:
        for name, mode in (("first", "follow_up"), ("second", "follow_up"), ("third", "steer")):
            request.set(name)
            await manager.submit("Go.", mode=mode, deps=Shop(name))
        may_go_on.set()
        await manager.wait()
    assert sorted(seen) == [("first", "first"), ("second", "second"), ("third", "third")]
