"""Going on from a run that failed or ran out of budget."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from iris import tool
from iris.exceptions import IrisModelError, IrisRunStateError
from iris.harness import RunLimits
from iris.testing import HttpReply, ScriptedModel, call
from support.agents import FastClock
from support.command_line import iris

REFUSED = IrisModelError("Refused.")


@pytest.fixture
def refunds():
    return []


@pytest.fixture
def shop(agents, refunds):
    refund = tool(name="refund")(lambda: refunds.append(1) or "Refunded.")
    return lambda model, **more: agents.runner(model_client=model, tools=[refund], **more)


async def test_neither_the_input_nor_a_finished_call_is_repeated(agents, backend, shop, refunds):
    agents.declare(model={"tool_choice": "required"})
    model = ScriptedModel(call("refund"), REFUSED, "Done.")
    await shop(model).start("Refund order 7.", run_id="r", metadata={"user": 7}, memory_namespace="ada")

    result = await (runner := shop(model)).retry("r")

    last, run = model.requests[-1], result.run
    assert (result.text, refunds, last.tool_choice) == ("Done.", [1], "auto")
    assert [m.text for m in last.messages].count("Refund order 7.") == 1 and last.messages[
        2
    ].text == "Refunded."
    assert (run.retry_of, run.metadata, run.memory_namespace) == ("r", {"user": 7}, "ada")
    assert (await runner.explain(run.run_id)).verified and await runner.retry("r") == result


async def test_two_at_once_start_one(agents, backend, shop):
    agents.declare()
    model = ScriptedModel(REFUSED, "Done.")
    await shop(model).start("Go.", run_id="r")
    results = await asyncio.gather(*(shop(model).retry("r") for _ in range(4)))
    assert len({result.run.run_id for result in results}) == 1 and len(model.requests) == 2


async def test_a_retry_that_failed_is_retried_by_either_id_with_fresh_or_other_limits(shop, refunds):
    runner = shop(ScriptedModel(*[call("refund")] * 4, "Done."))
    await runner.start("Go.", run_id="r", limits=RunLimits(max_model_steps=1))
    second = await runner.retry("r")
    third = await runner.retry("r", limits=RunLimits(max_model_steps=2), model="openai/other")
    assert (second.run.model_steps, third.run.model_steps, third.run.retry_of) == (1, 2, second.run.run_id)
    last = await runner.retry(third.run.run_id)
    assert (last.text, last.run.model, len(refunds)) == ("Done.", "openai/other", 4)


async def test_a_deadline_that_has_passed_is_dropped(shop):
    runner = shop(ScriptedModel("Done."))
    late = RunLimits(deadline_at=datetime.now(UTC) - timedelta(seconds=1))
    assert (await runner.start("Go.", run_id="r", limits=late)).run.stop_reason == "deadline_exceeded"
    assert (await runner.retry("r")).text == "Done."


async def test_the_task_stays_word_for_word_through_a_summary(agents):
    agents.declare(compaction={"input_budget_tokens": 2500}, context_policy={"enabled": False})
    steps = [*[call("page")] * 5, "Done."]
    model = ScriptedModel(REFUSED, *[lambda request: "So far." if request.metadata else steps.pop(0)] * 20)
    runner = agents.runner(model_client=model, tools=[tool(name="page")(lambda: "A line. " * 400)])
    await runner.start("The very task.", run_id="r")
    assert (await runner.retry("r")).text == "Done."
    texts = [message.text for message in model.requests[-1].messages]
    assert "The very task." in texts and any("So far." in text for text in texts)


async def test_only_a_conversations_last_run_that_failed_can_be_retried(agents, shop):
    runner = shop(ScriptedModel(REFUSED, "Done.", REFUSED))
    for run_id in ("failed", "completed"):
        await runner.start("Go.", session_id="s", run_id=run_id)
    for run_id, why in (("failed", "has gone on since"), ("completed", "ended as completed")):
        with pytest.raises(IrisRunStateError, match=why):
            await runner.retry(run_id)
    await runner.start("Go.", run_id="r")
    agents.declare(name="another")
    with pytest.raises(IrisRunStateError, match="is of agent 'tester'"):
        await shop(ScriptedModel()).retry("r")


async def test_it_can_be_left_to_a_worker(shop):
    runner = shop(ScriptedModel(REFUSED, "Done."), clock=FastClock())
    await runner.start("Go.", session_id="s", run_id="r")
    queued = await runner.enqueue_retry("r")
    assert queued.run.phase == "queued" and await runner.enqueue_retry("r") == queued
    assert [(one.text, one.run.retry_of) for one in await runner.advance("s")] == [("Done.", "r")]


def test_from_the_command_line_and_in_chat(agents):
    path = agents.declare(tools={"builtin": ["file.list"]})
    agents.server.add(*[call("list_files")] * 2, "Done.", HttpReply(status=400), "In chat.")
    assert iris("run", path, "Go.", "--run-id", "r", "--max-steps", "1").returncode == 1
    assert iris("retry", path, "r", "--max-steps", "2").stdout == "Done.\n"
    chat = iris("chat", path, stdin=b"/retry\nHello.\n/retry\n")
    assert (
        chat.stdout == "In chat.\n" and "no run to retry" in chat.stderr and "/retry goes on" in chat.stderr
    )
