"""An approval is used only by a runner that can do what was approved."""

import pytest

from iris import tool
from iris.exceptions import IrisRunStateError
from iris.harness import Approve, Reject
from iris.ports import CallReview, ToolDefinition, ToolResult
from iris.store import SQLiteStore
from iris.testing import ScriptedModel, call
from support.agents import answer, tool_results
from support.command_line import iris
from support.crashes import Killed, MortalStore
from support.families import FamilyModel, declare_family, delegate


@pytest.fixture
def paid():
    return []


@pytest.fixture
def refund(paid):
    @tool(approval=True)
    def refund() -> str:
        paid.append(500)
        return "Paid."

    return refund


@pytest.mark.parametrize("way", ["resume", "force", "worker", "recover"])
async def test_a_runner_that_lacks_the_tool_leaves_the_approval(agents, backend, refund, paid, way, caplog):
    host, stranger = agents.runner(call("refund"), "done", tools=[refund]), agents.runner()
    waiting = await host.start("Refund.", session_id="s", run_id="r")
    reply = {"interaction_id": waiting.pending_interaction.interaction_id, "response": Approve()}
    if way in ("worker", "recover"):
        waiting = await stranger.enqueue_response("r", **reply)

    if way == "worker":
        assert await stranger.advance("s") == []
        assert "needs the tool 'refund'" in caplog.text
    else:
        with pytest.raises(IrisRunStateError, match="needs the tool 'refund', which this runner lacks"):
            await (
                stranger.recover("r")
                if way == "recover"
                else stranger.resume("r", **reply, force=way == "force")
            )

    assert await host.get_result("r") == waiting
    assert ((await host.resume("r", **reply)).text, paid) == ("done", [500])


async def test_a_crashed_run_keeps_its_calls_for_a_runner_that_has_them(agents):
    def note() -> str:
        return "Noted."

    store = SQLiteStore(agents.database)
    agents.push_async_callback(store.aclose)
    dying = agents.runner(
        [call("made_up"), call("note")], "done", tools=[note], store=MortalStore(store, 1, True)
    )
    with pytest.raises(Killed):
        await dying.start("Go.", run_id="r")

    with pytest.raises(IrisRunStateError, match="needs the tool 'note'"):
        await agents.runner().recover("r", on_unknown="retry")
    assert (await agents.runner(tools=[note]).recover("r", on_unknown="retry")).text == "done"


async def test_a_made_up_name_holds_nothing_up_and_a_rejection_needs_no_tool(agents, refund, paid):
    host = agents.runner([call("refund"), call("made_up")], "done", call("refund"), "dropped", tools=[refund])
    assert (await answer(host, await host.start("Go."), Approve())).text == "done"
    assert (await answer(agents.runner(), await host.start("Go."), Reject())).text == "dropped"
    assert paid == [500]


@pytest.mark.parametrize(
    ("later", "lacking"), [({"aide": {}}, "tool 'write_file'"), ({"other": {}}, "subagent 'aide'")]
)
async def test_a_subagents_approval_is_left_too(agents, later, lacking):
    model = FamilyModel(
        parent=[delegate(), "done"], aide=[call("write_file", file_path="a", content="x"), "ok"]
    )
    declare_family(agents, {"aide": {"tools": {"builtin": ["file.write"]}}})
    host = agents.runner(model_client=model)
    waiting = await host.start("Go.")

    declare_family(agents, later)
    with pytest.raises(IrisRunStateError, match=f"needs the {lacking}"):
        await answer(agents.runner(model_client=model), waiting, Approve())

    assert (await answer(host, waiting, Approve())).text == "done"
    assert (agents.workspace / "a").read_text() == "x"


async def test_an_agent_of_another_name_is_refused_unless_it_is_forced(agents):
    keys = {"tools": {"builtin": ["file.write"]}}
    agents.declare(**keys)
    runner = agents.runner(call("write_file", file_path="a", content="x"), "done")
    waiting = await runner.start("Write.", run_id="r")
    asked = waiting.pending_interaction.interaction_id
    path = agents.declare(name="lax", permissions={"writes": "allow"}, **keys)

    other = agents.runner()
    for attempt in (other.resume, other.enqueue_response):
        with pytest.raises(IrisRunStateError, match="is of agent 'tester', not 'lax'"):
            await attempt("r", interaction_id=asked, response=Reject())
    assert iris("recover", path, "r").returncode == 4
    assert iris("resume", path, "r", "--approve", "--interaction", asked).returncode == 4
    assert await runner.get_result("r") == waiting

    assert iris("resume", path, "r", "--approve", "--interaction", asked, "--force").stdout == "done\n"
    assert (agents.workspace / "a").read_text() == "x"


class Refunds:
    def __init__(self, verdict, **declared):
        self.verdict, self.declared, self.calls = verdict, declared, 0

    def definitions(self):
        return [ToolDefinition(name="refund", **self.declared)]

    async def review(self, name, arguments, context):
        return self.verdict

    async def call(self, name, arguments, context):
        self.calls += 1
        return ToolResult(text="Paid.")


@pytest.mark.parametrize("declared", [{}, {"capabilities": ["read"]}, {"capabilities": ["network"]}])
async def test_every_call_is_reviewed(agents, declared):
    source = Refunds(CallReview(approval_reason="it is over 100"), **declared)
    runner = agents.runner(tools=[source], model_client=ScriptedModel([call("refund")] * 2, "done"))

    first = await runner.start("Refund.")
    assert (first.pending_interaction.prompt, source.calls) == ("refund needs approval: it is over 100.", 0)
    second = await answer(runner, first, Approve(always=True))
    assert (second.pending_interaction.can_be_granted, source.calls) == (False, 1)


async def test_a_review_that_gives_nothing_lets_nothing_through(agents):
    runner = agents.runner(call("refund"), "done", tools=[source := Refunds(None)])
    [result] = await tool_results(runner, await runner.start("Refund."))
    assert (result.text, source.calls) == ("Not run: the tool's review gave NoneType, not a CallReview.", 0)


async def test_a_withdrawn_grant_covers_nothing(agents, backend, refund, paid):
    runner = agents.runner(*[call("refund"), "done"] * 2, call("refund"), tools=[refund])
    await answer(runner, await runner.start("One.", session_id="s"), Approve(always=True))
    assert (await runner.start("Two.", session_id="s")).text == "done"

    [grant] = await runner.list_grants("s")
    assert await runner.withdraw_grants("s", grant.model_copy(update={"tool_name": "other"})) == []
    assert await runner.withdraw_grants("s", grant) == [grant]
    assert (await runner.start("Three.", session_id="s")).pending_interaction
    assert (await runner.list_grants("s"), paid) == ([], [500, 500])
