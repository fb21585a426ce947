"""The model is told of a turn that was stopped or failed, and what it had streamed is kept."""

import asyncio
from contextlib import aclosing

import pytest

from iris.exceptions import IrisModelError, ModelErrorCode
from iris.harness import Approve, RunLimits, TextDelta
from iris.ports import FinishReason, ModelReply
from iris.testing import ScriptedModel, call
from support.agents import FastClock, answer, never

KEY = "sk-planted-0f3c9a7e51d2"


class Stammering(ScriptedModel):
    """Streams each of `said` before the step of the same place."""

    def __init__(self, said, *steps):
        super().__init__(*steps)
        self.said = list(said)

    async def complete(self, request, on_delta=None):
        if self.said:
            on_delta(TextDelta(text=self.said.pop(0)))
        return await super().complete(request, on_delta)


@pytest.mark.parametrize("way", ["close", "cancel"])
async def test_a_stop_keeps_the_partial_text_and_withdraws_the_request(agents, backend, way):
    model = Stammering([f"First, 你好 {KEY} and {KEY[:12]}"], never, "Hello.")
    runner = agents.runner(model_client=model, api_key=KEY)
    async with (
        aclosing(runner.stream("Delete everything.", session_id="s", run_id="r")) as items,
        asyncio.TaskGroup() as tasks,
    ):
        async for item in items:
            if isinstance(item, TextDelta):
                if way == "close":
                    break
                tasks.create_task(agents.runner(model_client=model).cancel("r"))

    stopped = await runner.get_result("r")
    assert (stopped.text, stopped.partial_text) == ("", "First, 你好 (iris-masked-secret) and")
    later = await runner.start("Hi.", session_id=await runner.fork("r"))
    assert [(message.role, message.text) for message in model.requests[-1].messages] == [
        ("user", "Delete everything."),
        (
            "assistant",
            "First, 你好 (iris-masked-secret) and\n[The text above is partial.]\n[This turn was stopped "
            "(cancelled) before it was finished. Don't take its request up again unless asked to.]",
        ),
        ("user", "Hi."),
    ]
    assert (await runner.explain(later.run.run_id)).verified


async def test_of_a_failed_reply_only_the_last_attempt_is_kept(agents):
    broken = IrisModelError("It broke off.", ModelErrorCode.INTERRUPTED)
    model = Stammering(["Whole. ", "One", "Two", "Three"], call("look"), broken, broken, broken)
    runner = agents.runner(model_client=model, clock=FastClock())
    *_, failed = [item async for item in runner.stream("Go.", session_id="s")]

    assert failed.partial_text == "Three"
    assert (await runner.get_messages("s"))[-1].text.startswith(
        "Three\n[The text above is partial.]\n[This turn failed"
    )


@pytest.mark.parametrize(
    ("step", "roles", "words"),
    [
        (IrisModelError("No."), ["user", "assistant"], "failed"),
        (call("look"), ["user", "assistant", "tool", "assistant"], "was stopped (budget_exhausted)"),
        (ModelReply(text="Half", finish_reason=FinishReason.LENGTH), ["user", "assistant", "user"], "failed"),
    ],
)
async def test_every_bad_ending_is_told_and_never_as_a_second_answer_in_a_row(agents, step, roles, words):
    runner = agents.runner(model_client=ScriptedModel(step))
    result = await runner.start("Go.", session_id="s", limits=RunLimits(max_model_steps=1))
    messages = await runner.get_messages("s")

    assert [message.role for message in messages] == roles
    assert messages[-1].text.startswith(f"[This turn {words} before")
    assert result.partial_text == ""


async def test_a_wait_and_a_completed_run_add_nothing(agents):
    agents.declare(tools={"builtin": ["file.write"]})
    runner = agents.runner(call("write_file", file_path="a", content="x"), "done")
    await answer(runner, await runner.start("Go.", session_id="s"), Approve())
    assert [m.text for m in await runner.get_messages("s")] == ["Go.", "", "Created a.", "done"]
