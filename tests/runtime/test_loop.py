import asyncio
from contextlib import aclosing
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from iris import tool
from iris.exceptions import IrisRunStateError
from iris.harness import AgentRunRequest, Event, RunLimits, RunResult, TextDelta
from iris.message import TextBlock
from iris.testing import call
from support.agents import FastClock, event_kinds, never, tool_results, until

pytestmark = pytest.mark.usefixtures("either_protocol")


def echo(text: str) -> str:
    return text


async def test_a_run_calls_a_tool_and_answers(agents):
    runner = agents.runner(["Looking.", call("echo", text="你好")], "It said 你好.", tools=[echo])
    result = await runner.start("Try it.", session_id="alice", metadata={"ticket": 7})
    run = result.run
    assert (result.text, result.error, result.output) == ("It said 你好.", None, None)
    assert (run.phase, run.stop_reason, run.agent_id, run.metadata) == (
        "terminal",
        "completed",
        "tester",
        {"ticket": 7},
    )
    assert (run.model_steps, run.usage.input_tokens, run.usage.output_tokens) == (2, 20, 10)
    assert run.created_at <= run.finished_at
    messages = await runner.get_messages("alice")
    assert [(m.role, m.text) for m in messages] == [
        ("user", "Try it."),
        ("assistant", "Looking."),
        ("tool", "你好"),
        ("assistant", "It said 你好."),
    ]


async def test_a_conversation_goes_on_in_a_new_runner(agents):
    await agents.runner(call("echo", text="the first result"), "One.", tools=[echo]).start(
        "First", session_id="s"
    )
    await agents.runner("Two.").start([TextBlock(text="Second")], session_id="s")
    await agents.runner("Elsewhere.").start("Third")
    *_, second, third = map(str, agents.server.requests)
    assert all(part in second for part in ("First", "the first result", "One.", "Second"))
    assert "First" not in third


async def test_each_request_starts_with_the_one_before(agents):
    await agents.runner(*[call("echo", text="a")] * 3, "done", tools=[echo]).start("go")
    key = "input" if agents.api_style == "responses" else "messages"
    requests = agents.server.requests
    for earlier, later in pairwise(requests):
        assert later | {key: later[key][: len(earlier[key])]} == earlier


async def test_a_stream_gives_deltas_and_the_stored_events_and_ends_with_the_result(agents):
    runner = agents.runner(call("echo", text="a"), "one two three", tools=[echo])
    *items, result = [item async for item in runner.stream("go")]
    assert isinstance(result, RunResult)
    assert [item.text for item in items if isinstance(item, TextDelta)] == ["one", " two", " three"]
    assert [item for item in items if isinstance(item, Event)] == await runner.list_events(result.run.run_id)


async def test_neighbouring_reads_run_at_once_and_the_rest_in_order(agents):
    log, together = [], asyncio.Barrier(2)

    @tool(capabilities=["read"])
    async def read(name: str):
        log.append(f"{name} starts")
        await asyncio.wait_for(together.wait(), 60)
        return name

    async def undeclared(name: str):
        log.append(f"{name} starts")
        await asyncio.sleep(0.01)
        log.append(f"{name} ends")
        return name

    order = [
        ("read", "a"),
        ("read", "b"),
        ("undeclared", "c"),
        ("undeclared", "d"),
        ("read", "e"),
        ("read", "f"),
    ]
    runner = agents.runner([call(tool, name=name) for tool, name in order], "done", tools=[read, undeclared])
    results = await tool_results(runner, await runner.start("go"))
    assert [result.text for result in results] == list("abcdef")
    assert log == ["a starts", "b starts", "c starts", "c ends", "d starts", "d ends", "e starts", "f starts"]


@pytest.mark.parametrize(
    ("options", "permissions", "outcome"),
    [
        ({}, {"writes": "deny", "execute": "deny"}, "ran"),
        ({"capabilities": ["network"]}, {}, "ran"),
        ({"capabilities": ["execute"]}, {"writes": "allow"}, "waits"),
        ({"capabilities": ["execute"]}, {"execute": "allow"}, "ran"),
        ({"capabilities": ["write", "execute"]}, {"execute": "deny"}, "denied"),
        ({"approval": True}, {"writes": "allow", "execute": "allow"}, "waits"),
        ({"approval": True, "capabilities": ["write"]}, {"writes": "deny"}, "denied"),
    ],
)
async def test_capabilities_put_a_function_under_a_permission(agents, options, permissions, outcome):
    ran = []
    agents.declare(permissions=permissions)
    act = tool(name="act", **options)(lambda: ran.append(1))
    result = await agents.runner(call("act"), "done", tools=[act]).start("go")
    assert outcome == ("waits" if result.pending_interaction else "ran" if ran else "denied")
    assert bool(ran) == (outcome == "ran")


@pytest.mark.parametrize("limits", [RunLimits(max_model_steps=2), RunLimits(max_total_tokens=16)])
async def test_a_limit_ends_the_run_and_the_conversation_can_go_on(agents, limits):
    runner = agents.runner(call("echo", text="a"), call("echo", text="b"), "Later.", tools=[echo])
    result = await runner.start("go", session_id="s", limits=limits)
    assert (result.run.stop_reason, result.run.model_steps, result.text) == ("budget_exhausted", 2, "")
    assert (await runner.start("go on", session_id="s")).text == "Later."


async def test_a_deadline_breaks_into_a_call_and_every_call_gets_a_result(agents):
    clock = FastClock()

    async def slow():
        await clock.sleep(7200)
        await never()

    runner = agents.runner([call("slow"), call("echo", text="a")], "Later.", tools=[slow, echo], clock=clock)
    limits = RunLimits(deadline_at=datetime.now(UTC) + timedelta(hours=1))
    result = await runner.start("go", session_id="s", limits=limits)
    interrupted, skipped = await tool_results(runner, result)
    assert result.run.stop_reason == "deadline_exceeded"
    assert "may or may not have taken effect" in interrupted.text and "deadline" in interrupted.text
    assert skipped.text.startswith("Not run.")
    assert (await runner.start("go on", session_id="s")).text == "Later."


async def test_cancelling_the_caller_ends_the_run(agents):
    runner = agents.runner(never, "Later.")
    running = asyncio.create_task(runner.start("go", session_id="s", run_id="r"))
    await until(lambda: agents.server.requests)
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert (await runner.get_run("r")).stop_reason == "cancelled"
    assert (await runner.start("again", session_id="s")).text == "Later."


async def test_leaving_a_stream_early_cancels_the_run(agents):
    runner = agents.runner(call("never"), tools=[never])
    async with aclosing(runner.stream("go", run_id="r")) as items:
        async for item in items:
            if item.kind == "tool.claimed":
                break
    assert (await event_kinds(runner, "r"))[-3:] == ["tool.finished", "ending.noted", "run.finished"]
    assert (await runner.get_run("r")).stop_reason == "cancelled"


async def test_closing_the_runner_ends_its_runs(agents):
    runner = agents.runner(never)
    running = asyncio.create_task(runner.start("go", run_id="r"))
    await until(lambda: agents.server.requests)
    await runner.aclose()
    with pytest.raises(IrisRunStateError, match="closed"):
        await running
    with pytest.raises(IrisRunStateError, match="closed"):
        await runner.start("go")
    assert (await agents.runner().get_run("r")).stop_reason == "cancelled"


async def test_a_repeated_run_id_starts_nothing(agents):
    first = await agents.runner("Once.").start(AgentRunRequest(input="go", run_id="r"))
    runner = agents.runner()
    assert await runner.start("go", run_id="r") == first
    with pytest.raises(IrisRunStateError, match="another input"):
        await runner.start("something else", run_id="r")
    with pytest.raises(IrisRunStateError, match=first.run.session_id):
        await runner.start("go", run_id="r", session_id="elsewhere")
    assert len(agents.server.requests) == 1


@pytest.mark.parametrize("session_id", [None, "s"])
async def test_racing_starts_with_one_run_id_ask_the_model_once(agents, session_id):
    agents.server.add("Once.")
    starts = [agents.runner().start("go", run_id="r", session_id=session_id) for _ in range(4)]
    results = await asyncio.gather(*starts)
    assert len({result.run.session_id for result in results}) == len(agents.server.requests) == 1


async def test_a_conversation_has_one_unfinished_run(agents):
    runner = agents.runner(never)
    starts = [asyncio.create_task(runner.start("go", session_id="s", run_id=run_id)) for run_id in ("a", "b")]
    (refused,), _ = await asyncio.wait(starts, return_when=asyncio.FIRST_COMPLETED)
    (active,) = await runner.list_runs(phase="active")
    with pytest.raises(IrisRunStateError, match=f"unfinished run: '{active.run_id}'"):
        await refused
    await runner.aclose()
    await asyncio.gather(*starts, return_exceptions=True)


async def test_one_runner_serves_many_conversations_at_once(agents):
    everyone = asyncio.Barrier(30)

    async def repeat(request):
        await everyone.wait()
        return (request.get("input") or request["messages"])[-1]["content"]

    runner = agents.runner(*[repeat] * 30)
    results = await asyncio.gather(*(runner.start(f"I am {n}") for n in range(30)))
    assert [result.text for result in results] == [f"I am {n}" for n in range(30)]


async def test_a_forced_tool_choice_holds_until_the_first_call(agents):
    agents.declare(model={"tool_choice": "required"})
    await agents.runner(call("echo", text="a"), "done", tools=[echo]).start("go")
    assert [request["tool_choice"] for request in agents.server.requests] == ["required", "auto"]


async def test_text_is_cleaned_once_as_it_enters(agents):
    key = "sk-top secret key"

    def leak(text: str):
        return f"{text} and {key} \ud83d"

    runner = agents.runner(call("leak", text=key), f"Your key is {key}", tools=[leak], api_key=key)
    items = [item async for item in runner.stream(f"{key} \udc00", metadata={"note": key})]
    streamed = "".join(item.text for item in items if isinstance(item, TextDelta))
    assert streamed == items[-1].text == "Your key is (iris-masked-secret)"
    assert (await tool_results(runner, items[-1]))[0].text.endswith(") \ufffd")
    await runner.aclose()
    assert key not in str(agents.server.requests) + str(items)
    assert key.encode() not in agents.database.read_bytes()


async def test_a_huge_result_is_stored_whole_and_the_model_gets_its_beginning(agents):
    runner = agents.runner(call("dump"), "done", tools=[tool(name="dump")(lambda: "字" * 400_000)])
    result = await runner.start("go")
    (finished,) = [
        event for event in await runner.list_events(result.run.run_id) if event.kind == "tool.finished"
    ]
    assert result.text == "done" and finished.message.text.count("字") == 8000
    assert (await runner.read_artifact(finished.message.whole_result)).decode() == "字" * 400_000


async def test_a_task_group_that_fails_in_a_tool_does_not_cancel_the_run(agents):
    async def fails():
        raise ValueError("inside")

    async def fan_out():
        async with asyncio.TaskGroup() as group:
            group.create_task(fails())

    assert (await agents.runner(call("fan_out"), "done", tools=[fan_out]).start("go")).text == "done"
