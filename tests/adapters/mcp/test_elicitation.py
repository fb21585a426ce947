import asyncio
import json

import pytest
import yaml

from iris.exceptions import IrisInputError, IrisNotFoundError, IrisStoreError
from iris.harness import ElicitationReply, ElicitationRequested, ElicitationResolved, RunLimits
from iris.store import InMemoryStore
from iris.testing import ScriptedModel, call
from support.agents import never, tool_results
from support.mcp_servers import SLOW, HttpServer, ask, declare_talkative, slow, until

FIELDS = {"name": {"type": "string"}, "seats": {"type": "integer", "minimum": 1, "default": 2}}


class Person:
    """Gives these answers in turn, and then never answers."""

    def __init__(self, *answers):
        self._answers, self.asked = list(answers), []

    async def handle(self, question, context):
        self.asked.append((question, context))
        if not self._answers:
            await never()
        answer = self._answers.pop(0)
        if isinstance(answer, Exception):
            raise answer
        return (
            ElicitationReply(action="accept", content=answer, actor="ada")
            if isinstance(answer, dict)
            else answer
        )


async def resolutions(runner, run_id):
    events = await runner.list_events(run_id)
    return [(event.reply.action, event.reason) for event in events if isinstance(event, ElicitationResolved)]


def one_call_each():
    """Each conversation makes the call that its input spells."""
    step = lambda request: (  # noqa: E731
        call("mcp__s__ask", **json.loads(request.messages[-1].text))
        if request.messages[-1].role == "user"
        else "done"
    )
    return ScriptedModel(*[step] * 10)


def asking(message):
    return ask(message=message).arguments


async def test_the_person_answers_and_the_journal_has_it_before_the_server_does(agents):
    log, person = declare_talkative(agents), Person({"seats": 0, "name": "李"}, {"name": "李"})
    runner = agents.runner(ask(FIELDS, ["name"]), "done", elicitation_handler=person.handle)
    await runner.start("go", run_id="r", metadata={"user": "ada"})

    assert log.answers == [{"action": "accept", "content": {"name": "李", "seats": 2}}]
    (first, context), (again, _) = person.asked
    assert (first.server, first.message, context.metadata) == ("s", "Who is it for?", {"user": "ada"})
    assert first.problem is None and again.problem == "seats: 0 is less than the minimum of 1"
    asked, answered = (e for e in (await runner.explain("r")).timeline if e.kind.startswith("elicitation."))
    assert (
        asked.elicitation == first and answered.reply.actor == "ada" and answered.reply.content["seats"] == 2
    )
    assert len(agents.server.requests) == 2


async def test_with_nobody_to_ask_it_is_declined_and_the_model_is_told_only_that(agents):
    log = declare_talkative(agents)
    runner = agents.runner(ask(FIELDS), "done")
    (result,) = await tool_results(runner, await runner.start("go", run_id="r"))
    assert log.answers == [{"action": "decline"}] and "Who is it for" not in result.text
    assert result.text.startswith(
        "[The server's question for the user got no answer: nobody can be asked here.]"
    )
    assert await resolutions(runner, "r") == [("decline", "nobody can be asked here")]


@slow
@pytest.mark.parametrize(
    ("answers", "reason"),
    [
        ([], "nobody answered within 3 s"),
        ([TimeoutError()], "the host failed to ask it"),
        (["yes"], "the host failed to ask it"),
        ([{"nmae": "x"}] * 3, "the answers did not fit the form"),
    ],
)
async def test_without_a_usable_answer_it_is_cancelled_and_the_wait_is_not_the_calls(agents, answers, reason):
    log = declare_talkative(agents, tool_timeout_sec=2, tool_total_timeout_sec=2)
    runner = agents.runner(ask(FIELDS), "done", elicitation_handler=Person(*answers).handle)
    result = await runner.start("go", run_id="r", limits=RunLimits(interaction_timeout_seconds=3))
    assert log.answers == [{"action": "cancel"}] and await resolutions(runner, "r") == [("cancel", reason)]
    assert not (await tool_results(runner, result))[0].is_error


async def test_cancelling_the_run_ends_the_question(agents):
    declare_talkative(agents)
    runner = agents.runner(ask(), elicitation_handler=(person := Person()).handle)
    running = asyncio.create_task(runner.start("go", run_id="r"))
    await until(lambda: person.asked)
    assert isinstance((await runner.list_events("r"))[-1], ElicitationRequested)
    running.cancel()
    await asyncio.wait([running])
    assert await resolutions(runner, "r") == [("cancel", "the server stopped waiting, or the call ended")]
    assert (await runner.explain("r")).run.stop_reason == "cancelled"


@slow
async def test_an_answer_that_cannot_be_recorded_is_not_sent(agents):
    class Failing(InMemoryStore):
        async def append(self, change):
            if any(record.kind == "elicitation.resolved" for record in change.records):
                raise IrisStoreError("The disk is full.")
            return await super().append(change)

    log = declare_talkative(agents)
    runner = agents.runner(ask(), store=Failing(), elicitation_handler=Person({}).handle)
    with pytest.raises(IrisStoreError, match="The disk is full"):
        await runner.start("go")
    assert log.answers == [{"action": "cancel"}]


@slow
async def test_a_page_is_shown_and_a_call_that_needed_it_is_sent_again(agents):
    log, person = declare_talkative(agents), Person({})
    script = ask(mode="url", url="javascript:alert(1)", elicitationId="2")
    runner = agents.runner([call("mcp__s__visit"), script], "done", elicitation_handler=person.handle)
    visited, refused = await tool_results(runner, await runner.start("go"))
    assert [question.url for question, _ in person.asked] == ["https://pay.example/1"]
    assert visited.text == "done" and "no web page" in refused.text and log.calls == ["visit", "visit", "ask"]


@slow
async def test_questions_of_calls_that_run_side_by_side_come_one_at_a_time(agents):
    reads = [{"name": "ask", "inputSchema": {}, "annotations": {"readOnlyHint": True}}]
    declare_talkative(agents, trust_annotations=True)
    steps = [call("mcp__s__change", json=json.dumps(reads)), [ask(), ask(), ask()], "done"]
    runner = agents.runner(*steps, elicitation_handler=Person({}, {}, {}).handle)
    await runner.start("go", run_id="r")
    kinds = [event.kind for event in await runner.list_events("r") if event.kind.startswith("elicitation.")]
    assert kinds == ["elicitation.requested", "elicitation.resolved"] * 3


@slow
async def test_a_subagents_question_reaches_the_same_person(agents):
    declare_talkative(agents)
    child = yaml.safe_load(agents.path.read_text())
    (agents.folder / "child.yaml").write_text(
        json.dumps({k: child[k] for k in ("name", "model", "system", "mcp")})
    )
    catalog = {"default": "aide", "agents": {"aide": {"path": "child.yaml", "description": "Helps."}}}
    (agents.folder / "catalog.yaml").write_text(json.dumps(catalog))
    agents.declare(tools={"subagent": "catalog.yaml"})
    steps, person = [call("subagent", prompt="Book."), ask(), "booked", "done"], Person({})
    await agents.runner(*steps, elicitation_handler=person.handle).start("go", run_id="r")
    assert [question.parent_run_id for question, _ in person.asked] == ["r"]


@pytest.mark.parametrize("kind", ["stdio", "http", pytest.param("sse", marks=SLOW)])
async def test_one_users_question_never_reaches_another(agents, log, kind):
    flags, person = ("--ask-after", go := agents.folder / "go"), Person({}, {})
    with HttpServer("--talkative", "--log", log.path, *flags) as server:
        declare_talkative(agents, *flags, entry=None if kind == "stdio" else server.entry(kind))
        runner = agents.runner(model_client=one_call_each(), elicitation_handler=person.handle)
        runs = asyncio.gather(*(runner.start(asking(user), session_id=user) for user in ("ada", "bob")))
        await until(lambda: len(log.calls) == 2)
        go.touch()
        await runs
    assert all(question.message == context.session_id for question, context in person.asked)
    # Only there does a question say which call it belongs to.
    assert len(person.asked) == 2 if kind == "http" else {"action": "decline"} in log.answers


async def test_the_question_of_an_abandoned_call_does_not_reach_the_next_user(agents):
    log, person = declare_talkative(agents, "--ask-after", go := agents.folder / "go"), Person({})
    runner = agents.runner(model_client=one_call_each(), elicitation_handler=person.handle)
    adas = asyncio.create_task(runner.start(asking("ada"), session_id="ada"))
    await until(lambda: log.calls)
    adas.cancel()
    await asyncio.wait([adas])
    bobs = asyncio.create_task(runner.start(asking("bob"), session_id="bob"))
    await until(lambda: len(log.calls) == 2)
    go.touch()
    assert "meant for another conversation" in (await tool_results(runner, await bobs))[0].text
    assert person.asked == []
    await runner.start(asking("bob"), session_id="bob")
    assert [question.message for question, _ in person.asked] == ["bob"] and len(log.pids) == 2


async def test_a_question_that_follows_one_owners_call_does_not_reach_the_next_owner(agents):
    log, person = declare_talkative(agents, "--ask-after", go := agents.folder / "go"), Person({}, {})
    later = call("mcp__s__defer", **json.loads(asking("For Ada")))
    runner = agents.runner(later, "done", call("mcp__s__hang"), elicitation_handler=person.handle)
    await runner.for_owner("ada").start("go")
    bobs = asyncio.create_task(runner.for_owner("bob").start("go"))
    await until(lambda: "hang" in log.calls)
    go.touch()
    await until(lambda: log.answers)
    bobs.cancel()
    await asyncio.wait([bobs])
    assert person.asked == [] and log.answers == [{"action": "decline"}]


async def opened(view):
    async with asyncio.timeout(30):
        while not (questions := await view.list_elicitations()):
            await asyncio.sleep(0.01)
    return questions[0]


async def test_a_waiting_question_is_seen_and_answered_only_by_its_owner(agents):
    log = declare_talkative(agents)
    runner = agents.runner(ask(FIELDS), "done", elicitation_handler="wait")
    ada, bob = runner.for_owner("ada"), runner.for_owner("bob")
    running = asyncio.create_task(ada.start("go", run_id="r"))
    asked, reply = await opened(ada), ElicitationReply(action="accept")
    assert asked == (await ada.list_events("r"))[-1] and await bob.list_elicitations() == []
    with pytest.raises(IrisNotFoundError):
        await bob.answer_elicitation(asked.elicitation_id, reply)
    with pytest.raises(IrisInputError, match="seats: 0 is less than"):
        await ada.answer_elicitation(
            asked.elicitation_id, ElicitationReply(action="accept", content={"seats": 0})
        )
    await ada.answer_elicitation(asked.elicitation_id, reply)
    with pytest.raises(IrisNotFoundError):
        await ada.answer_elicitation(asked.elicitation_id, reply)
    assert (await running).text == "done" and log.answers == [{"action": "accept", "content": {"seats": 2}}]


async def test_a_host_that_stops_does_not_wait_for_an_answer(agents):
    declare_talkative(agents)
    runner = agents.runner(ask(), elicitation_handler="wait")
    running = asyncio.create_task(runner.start("go", run_id="r"))
    await opened(runner)
    await runner.pause_runs()
    assert (await running).run.phase == "queued"
    assert await resolutions(runner, "r") == [("cancel", "the host is stopping")]


def test_a_handler_of_another_kind_is_refused(agents):
    with pytest.raises(TypeError, match='takes a function, or "wait"'):
        agents.runner(elicitation_handler="ask")
