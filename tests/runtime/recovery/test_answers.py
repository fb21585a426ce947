"""Approvals that depend on arguments, edited calls, and tools that run elsewhere."""

import asyncio
from itertools import permutations

import pytest

from iris import tool
from iris.exceptions import IrisConflictError, IrisInputError, IrisRunStateError
from iris.harness import Answer, Approve, Reject, ToolOutput
from iris.hooks import Hook
from iris.testing import ScriptedModel, call
from iris.tools import ToolContext
from support.agents import answer, tool_results
from support.families import FamilyModel, declare_family, delegate

pytestmark = pytest.mark.usefixtures("backend")


@tool(external=True)
def locate(parcel: int):
    raise AssertionError("its body never runs")


@pytest.fixture
def paid():
    return []


@pytest.fixture
def desk(agents, paid):
    """Makes a runner, as a new process would."""

    def make(*replies, approval=lambda amount: amount > 100, **injected):
        @tool(approval=approval)
        def refund(amount: int, note: str = "none"):
            paid.append(amount)
            return f"Refunded {amount}."

        return agents.runner(*replies, tools=[refund, locate], **injected)

    return make


async def texts(runner, result):
    return [message.text for message in await tool_results(runner, result)]


async def test_a_predicate_gets_the_validated_arguments_that_it_names_and_the_context(desk, paid):
    seen = []

    async def is_large(amount, note, context: ToolContext):
        seen.append((amount, note, context.metadata["most"]))
        return amount > context.metadata["most"]

    runner = desk([call("refund", amount="7"), call("refund", amount=9)], approval=is_large)
    waiting = await runner.start("Go.", metadata={"most": 8})
    assert (seen[0], paid, waiting.pending_interaction.arguments) == ((7, "none", 8), [7], {"amount": 9})


@pytest.mark.parametrize("predicate", [lambda amount: 1 / 0, lambda amount: None])
async def test_a_predicate_that_gives_no_answer_asks(desk, paid, predicate):
    assert (await desk(call("refund", amount=1), approval=predicate).start("Go.")).pending_interaction
    assert not paid


async def test_always_does_not_cover_the_next_call_that_a_predicate_flags(desk, paid):
    runner = desk(call("refund", amount=101), call("refund", amount=9000))
    waiting = await answer(runner, await runner.start("Go."), Approve(always=True))
    assert (paid, waiting.pending_interaction.arguments) == ([101], {"amount": 9000})


def test_a_predicate_that_names_no_argument_of_the_tool_is_refused(desk):
    with pytest.raises(Exception, match="euros"):
        desk(approval=lambda euros: True)


async def test_an_edit_is_what_runs_and_the_journal_and_the_model_say_so(agents, desk, paid):
    waiting = await desk(call("refund", amount=500), "Done.").start("Go.", run_id="r")
    done = await answer(runner := desk(), waiting, Approve(arguments={"amount": 150}, actor="lead"))
    assert (done.text, paid) == ("Done.", [150])
    assert '{"amount":150}' in agents.server.requests[-1]["input"][-1]["output"]
    explained = await runner.explain("r")
    by_kind = {event.kind: event for event in explained.timeline}
    response = by_kind["interaction.resolved"].response
    assert by_kind["interaction.requested"].interaction.arguments == {"amount": 500}
    assert (response.arguments, response.actor, explained.verified) == ({"amount": 150}, "lead", True)
    with pytest.raises(IrisRunStateError):
        await answer(runner, waiting, Approve(arguments={"amount": 151}))


@pytest.mark.parametrize("edit", [{"amount": "lots"}, {}, {"amount": 1, "to": "me"}])
async def test_an_edit_that_does_not_fit_leaves_the_run_waiting(desk, paid, edit):
    waiting = await (runner := desk(call("refund", amount=500))).start("Go.", run_id="r")
    with pytest.raises(IrisInputError, match="still waits"):
        await answer(runner, waiting, Approve(arguments=edit))
    assert (await runner.get_result("r"), paid) == (waiting, [])


async def test_an_edit_passes_the_hooks(desk, paid):
    def cap(given):
        return {"deny_reason": "Too much."} if given.arguments["amount"] > 1000 else None

    runner = desk(
        call("refund", amount=500), "No.", hooks=[Hook(name="cap", event="tool.before", handler=cap)]
    )
    done = await answer(runner, await runner.start("Go."), Approve(arguments={"amount": 5000}))
    assert not paid and "Too much." in (await texts(runner, done))[0]


async def test_an_edit_cannot_leave_the_workspace(agents):
    agents.declare(tools={"builtin": ["file.write"]})
    runner = agents.runner(call("write_file", file_path="a", content="x"))
    with pytest.raises(IrisInputError, match="workspace"):
        await answer(
            runner, await runner.start("Go."), Approve(arguments={"file_path": "../a", "content": ""})
        )
    assert not (agents.folder / "a").exists()


@pytest.mark.parametrize("order", list(permutations(range(3))))
async def test_a_replys_interactions_are_answered_in_any_order_and_its_calls_keep_theirs(desk, paid, order):
    calls = [call("refund", amount=200), call("locate", parcel=1), call("refund", amount=300)]
    first = result = await desk([*calls, call("refund", amount=5)], "Done.").start("Go.")
    assert [asked.kind for asked in first.pending_interactions] == ["permission", "external", "permission"]
    responses = [Approve(), ToolOutput("In Oslo."), Approve(arguments={"amount": 30})]
    for answered, which in enumerate(order):
        left = [first.pending_interactions[one] for one in sorted(order[answered:])]
        assert (list(result.pending_interactions), result.pending_interaction) == (left, left[0])
        result = await answer(desk(), first, responses[which], which)
    assert (result.text, paid, (await texts(desk(), result))[1]) == ("Done.", [200, 30, 5], "In Oslo.")


async def test_answers_to_different_interactions_at_once_are_all_kept(agents, desk, paid):
    calls = [call("refund", amount=200), *(call("locate", parcel=n) for n in range(3))]
    for _ in range(5):
        paid.clear()
        waiting = await desk(calls, "Done.").start("Go.")
        responses = [Approve(arguments={"amount": 20}), *(ToolOutput(str(n)) for n in range(3))]
        await asyncio.gather(*(answer(desk(), waiting, one, at) for at, one in enumerate(responses)))
        done = await (runner := desk()).get_result(waiting.run.run_id)
        assert (done.text, paid, (await texts(runner, done))[1:]) == ("Done.", [20], ["0", "1", "2"])


@pytest.mark.parametrize(
    ("asked", "responses"),
    [
        (call("refund", amount=500), [Approve(arguments={"amount": n}) for n in (10, 20, 30)]),
        (call("locate", parcel=1), [ToolOutput(f"At {n}.") for n in (10, 20, 30)]),
    ],
)
async def test_of_rival_answers_one_wins_and_it_is_the_one_recorded(desk, paid, asked, responses):
    waiting = await desk(asked, "Done.").start("Go.", run_id="r")
    ends = await asyncio.gather(*(answer(desk(), waiting, one) for one in responses), return_exceptions=True)
    [won] = [at for at, end in enumerate(ends) if not isinstance(end, IrisRunStateError | IrisConflictError)]
    recorded = [e.response for e in await desk().list_events("r") if e.kind == "interaction.resolved"]
    assert recorded == [responses[won]] and len(paid) <= 1
    assert f"{(won + 1) * 10}." in (await texts(desk(), ends[won]))[0]


async def test_an_external_call_takes_only_an_output_or_a_rejection(desk):
    runner = desk([call("locate", parcel=1), call("locate", parcel=2), call("locate", parcel="x")], "Done.")
    waiting = await runner.start("Go.")
    assert len(waiting.pending_interactions) == 2
    for wrong in (Approve(), Answer("Here.")):
        with pytest.raises(IrisInputError, match="output"):
            await answer(runner, waiting, wrong)
    await answer(runner, waiting, ToolOutput("No signal.", is_error=True))
    results = await tool_results(runner, await answer(runner, waiting, Reject(), 1))
    assert [result.is_error for result in results] == [True] * 3 and results[0].text == "No signal."


async def test_a_schema_given_for_one_run_lasts_through_its_waits_and_no_longer(agents):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    model = ScriptedModel(call("confetti"), call("confetti", n=3), "Done.", "Plain.")
    offered = [{"name": "confetti", "description": "Celebrate.", "parameters": schema}]
    waiting = await agents.runner(model_client=model).start("Go.", session_id="s", external_tools=offered)
    done = await answer(runner := agents.runner(model_client=model), waiting, ToolOutput("好"))
    assert "Invalid arguments" in (said := await texts(runner, done))[0] and said[1] == "好"
    await runner.start("Again.", session_id="s")
    assert [len(request.tools) for request in model.requests] == [1, 1, 1, 0]
    assert (await runner.explain(done.run.run_id)).verified


async def test_a_runs_tool_cannot_take_the_name_of_the_agents(desk):
    with pytest.raises(IrisInputError, match="refund"):
        await desk().start("Go.", external_tools=[{"name": "refund", "description": "", "parameters": {}}])


async def test_a_subagents_interactions_all_reach_the_parent_and_can_be_edited(agents):
    declare_family(agents, {"aide": {"tools": {"builtin": ["file.write"]}}})
    writes = [call("write_file", file_path=name, content="theirs") for name in "ab"]
    runner = agents.runner(model_client=FamilyModel(parent=[delegate(), "Done."], aide=[writes, "Written."]))
    waiting = await runner.start("Go.")
    await answer(runner, waiting, Approve(arguments={"file_path": "b", "content": "mine"}), 1)
    assert (await answer(runner, waiting, Approve())).text == "Done."
    assert [(agents.workspace / name).read_text() for name in "ab"] == ["theirs", "mine"]
