"""An owner's view, in which nobody else's data exists."""

import pytest

from iris import tool
from iris.exceptions import IrisInputError, IrisNotFoundError, IrisRunStateError
from iris.harness import AgentRunRequest, Approve
from iris.store import InMemoryStore
from iris.testing import ScriptedModel, call
from support.agents import FILE_TOOLS, answer, tool_results
from support.families import FamilyModel, declare_family, delegate
from support.stores import WrappedStore


class StoreWithoutOwners(WrappedStore):
    """As one that was written for the first release's port."""

    async def list_runs(self, query):
        return await self.inner.list_runs(query.model_copy(update={"owner": None}))


@tool(approval=True)
def pay():
    return "Paid."


@pytest.fixture(params=["configured", "of the first release"])
def shared(request, agents, backend):
    agents.declare(tools={"builtin": FILE_TOOLS}, todo={"enabled": True})
    injected = {} if request.param == "configured" else {"store": StoreWithoutOwners(InMemoryStore())}
    return lambda *steps: agents.runner(model_client=ScriptedModel(*steps), tools=[pay], **injected)


async def test_two_owners_may_use_the_same_ids(shared):
    runner = shared("For Ada.", "For Bo.", "More.")
    ada, bo = runner.for_owner("ada"), runner.for_owner("波")
    for view in (ada, bo):
        result = await view.start(f"I am {view.owner}.", session_id="chat", run_id="1")
        assert (result.run.session_id, result.run.run_id, result.run.owner) == ("chat", "1", view.owner)
    assert [(await view.get_result("1")).text for view in (ada, bo)] == ["For Ada.", "For Bo."]
    await runner.start("Go on.", session_id="chat", owner="ada")
    await bo.delete_session("chat")
    assert [len(await view.get_messages("chat")) for view in (ada, bo)] == [4, 0]
    assert {event.run_id for event in await ada.list_events("1")} == {"1"}


@pytest.mark.parametrize("whose", ["ada", None])
async def test_nothing_of_anothers_can_be_reached_even_by_its_stored_id(agents, shared, whose):
    (agents.workspace / "bill.txt").write_text("Private.")
    runner = shared(call("publish_artifact", file_path="bill.txt"), call("pay"), "Bo's own.")
    await (runner.for_owner(whose) if whose else runner).start("Private.", session_id="s", run_id="r")
    [run], bo = await runner.list_runs(), runner.for_owner("bo")
    waiting = await runner.get_result(run.run_id)
    approval = {"interaction_id": waiting.pending_interaction.interaction_id, "response": Approve()}
    for run_id in ("r", run.run_id):
        for name in (
            *("get_run", "get_result", "list_events", "explain", "replay", "is_held"),
            *("cancel", "recover", "retry", "enqueue_retry", "fork"),
        ):
            with pytest.raises(IrisNotFoundError):
                await getattr(bo, name)(run_id)
        for act in (bo.resume, bo.enqueue_response):
            with pytest.raises(IrisNotFoundError):
                await act(run_id, **approval)
        with pytest.raises(IrisNotFoundError):
            await anext(bo.stream_resume(run_id, **approval))
    for session_id in ("s", run.session_id):
        for read in (bo.get_messages, bo.list_runs, bo.list_grants, bo.advance):
            assert await read(session_id) == []
        for act in (bo.export_messages, bo.delete_session):
            with pytest.raises(IrisNotFoundError):
                await act(session_id)
    with pytest.raises(IrisNotFoundError):
        await bo.read_artifact(waiting.artifacts[0])
    assert await bo.list_runs(subagents=True) == []
    own = await bo.start("Mine.", session_id=run.session_id, run_id=run.run_id)
    assert [message.text for message in await bo.get_messages(own.run.session_id)] == ["Mine.", "Bo's own."]
    assert await runner.get_result(run.run_id) == waiting
    if whose:
        assert await runner.for_owner(whose).read_artifact(waiting.artifacts[0]) == b"Private."


async def test_pages_hold_only_the_owners_runs(shared):
    runner = shared(*["Done."] * 9)
    for number in range(9):
        await runner.for_owner("bo" if number % 3 else "ada").start("Go.", run_id=str(number))
    ada = runner.for_owner("ada")
    assert [run.run_id for run in await ada.list_runs(limit=2)] == ["6", "3"]
    assert [run.run_id for run in await ada.list_runs(before="3")] == ["0"]
    assert len(await runner.list_runs(owner="bo")) == 6
    with pytest.raises(IrisInputError):
        await ada.list_runs(owner="bo")


async def test_a_conversation_and_its_forks_keep_their_owner_and_namespace(shared):
    runner = shared(*["Done."] * 4)
    first = await runner.start("Go.", session_id="s", owner="ada")
    fork = await runner.for_owner("ada").fork(first.run.run_id)
    for session_id in ("s", fork):
        with pytest.raises(IrisRunStateError, match="another owner"):
            await runner.start("Mine now.", session_id=session_id, owner="bo")
        run = (await runner.start("Go on.", session_id=session_id)).run
        assert (run.owner, run.memory_namespace) == ("ada", "ada")
    assert (await runner.start("Go.", owner="ada", memory_namespace="team")).run.memory_namespace == "team"
    with pytest.raises(IrisInputError):
        await runner.for_owner("bo").enqueue(AgentRunRequest(input="Go.", owner="ada"))


async def test_an_upload_is_read_only_by_its_owners_tools(agents):
    agents.declare(tools={"builtin": FILE_TOOLS})
    runner = agents.runner()
    path = await runner.for_owner("ada").save_upload("payslip.txt", b"4,200 a month")
    looks = [call("read_file", file_path=path), call("grep_search", pattern="month"), call("list_files")]
    seen = {}
    for owner in ("ada", "bo", None):
        agents.server.add(looks, "Done.")
        results = await tool_results(runner, await runner.start("Look.", owner=owner))
        seen[owner] = ("4,200" in str(results), "payslip" in str(results[1:]))
    assert seen["ada"][0] and seen["bo"] == seen[None] == (False, False)


async def test_a_subagents_run_is_its_parents_owners(agents):
    declare_family(agents, {"aide": {"tools": {"builtin": ["file.write"]}}})
    write = call("write_file", file_path="a", content="")
    runner = agents.runner(model_client=FamilyModel(parent=[delegate(), "Done."], aide=[write, "Written."]))
    ada = runner.for_owner("ada")
    waiting = await ada.start("Go.", run_id="r")
    child = waiting.pending_interaction.subagent_run_id
    assert (await ada.get_run(child)).parent_run_id == "r"
    with pytest.raises(IrisNotFoundError):
        await runner.for_owner("bo").get_run(child)
    assert (await answer(ada, waiting, Approve())).text == "Done."


@pytest.mark.parametrize("owner", ["", None, 7])
async def test_a_view_needs_a_name(agents, owner):
    with pytest.raises(IrisInputError, match="owner"):
        agents.runner().for_owner(owner)
