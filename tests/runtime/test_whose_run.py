"""One person's memory and answers never reach another."""

import pytest

from iris.exceptions import IrisRunStateError
from iris.harness import AgentRunRequest
from iris.testing import ScriptedModel, call
from iris_runtime.sessions import forking

REMEMBER = call("memory_remember", text="Ada has asthma")


@pytest.fixture
def runner(agents, backend):
    agents.declare(
        memory={"enabled": True}, tools={"builtin": ["memory.remember"]}, permissions={"writes": "allow"}
    )
    steps = [lambda request: REMEMBER if request.messages[-1].text == "Note." else "ok"] * 5
    return agents.runner(model_client=ScriptedModel(*steps))


@pytest.mark.parametrize("way", ["start", "queue", "fork", "compaction", "older fork"])
async def test_a_conversation_keeps_its_namespace(runner, way, monkeypatch):
    first = await runner.start("Hello.", session_id="s", memory_namespace="ada")
    if way == "older fork":
        copied = forking.HistoryCopied
        monkeypatch.setattr(forking, "HistoryCopied", lambda memory_namespace, **rest: copied(**rest))
    session_id = await runner.fork(first.run.run_id) if "fork" in way else "s"
    if way == "fork":
        await runner.delete_session("s")
    if way == "compaction":
        assert await runner.compact("s")

    with pytest.raises(IrisRunStateError, match="has another memory namespace"):
        await runner.enqueue(AgentRunRequest(input="Note.", session_id=session_id, memory_namespace="bob"))
    with pytest.raises(IrisRunStateError, match="has another memory namespace"):
        await runner.start("Note.", session_id=session_id, memory_namespace="project")
    if way == "queue":
        await runner.enqueue(AgentRunRequest(input="Note.", session_id=session_id))
        [result] = await runner.advance(session_id)
    else:
        result = await runner.start("Note.", session_id=session_id)

    assert result.run.memory_namespace == "ada"
    assert (await runner.memory.list(namespace="ada"))[0].citations[0].run_id == result.run.run_id
    assert await runner.memory.list() == []


async def test_a_shared_conversation_can_not_become_one_persons(runner):
    await runner.start("Hello.", session_id="s")
    with pytest.raises(IrisRunStateError, match="Start a new conversation for 'ada'"):
        await runner.start("Hello.", session_id="s", memory_namespace="ada")
    assert (
        await runner.start("Hi.", session_id="s", memory_namespace="project")
    ).run.memory_namespace is None


FIRST = {
    "input": "My balance?",
    "run_id": "r",
    "metadata": {"user": 1, "vip": True},
    "memory_namespace": "ada",
}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"metadata": {"user": 2, "vip": True}}, "other metadata"),
        ({"metadata": {"user": True, "vip": True}}, "other metadata"),
        ({"metadata": {}}, "other metadata"),
        ({"memory_namespace": "bob"}, "another memory namespace"),
        ({"memory_namespace": None}, "another memory namespace"),
    ],
)
async def test_a_run_id_gives_its_answer_only_to_the_same_request(runner, change, words):
    first = await runner.start(AgentRunRequest(**FIRST, session_id="s"))
    for repeat in (runner.start, runner.enqueue):
        with pytest.raises(IrisRunStateError, match=f"already exists, with {words}"):
            await repeat(AgentRunRequest(**FIRST | change))
        assert await repeat(AgentRunRequest(**FIRST | {"metadata": {"vip": True, "user": 1}})) == first
        assert await repeat(AgentRunRequest(**FIRST | {"session_id": "s", "memory_namespace": None})) == first
