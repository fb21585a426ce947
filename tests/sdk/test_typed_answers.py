"""`output_type`, and `response_format: module:Model`."""

import subprocess
import sys
from dataclasses import dataclass
from datetime import date
from typing import Literal

import pytest
from pydantic import BaseModel, field_validator

from iris import IrisConfigError, tool
from iris.exceptions import IrisInputError
from iris.harness import AgentRunRequest, Approve
from iris.testing import call
from support.agents import answer
from support.command_line import environment

PROGRAM = """
import asyncio, sys
from pydantic import BaseModel
from iris.harness import AgentRunner, Approve

class Verdict(BaseModel):
    amount: int

async def main() -> None:
    async with AgentRunner.from_config_path("agent.yaml") as runner:
        if sys.argv[1] == "start":
            result = await runner.start("Go.", run_id="r", output_type=list[Verdict])
            amounts: list[int] = [one.amount for one in result.output or []]
            wrong: str = result.output  # type: ignore[assignment]
        elif asked := (await runner.get_result("r")).pending_interaction:
            print((await runner.resume("r", interaction_id=asked.interaction_id, response=Approve())).output)

asyncio.run(main())
"""


class Refund(BaseModel):
    amount: int

    @field_validator("amount")
    @classmethod
    def is_small(cls, amount):
        if amount > 100:
            raise ValueError("a refund is at most 100")
        return amount


@dataclass
class Day:
    on: date


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        (Refund, '{"amount": 3}', Refund(amount=3)),
        (Day, '{"on": "2026-03-14"}', Day(date(2026, 3, 14))),
        (list[Refund], '[{"amount": 3}]', [Refund(amount=3)]),
        (Literal["是", "否"], '"否"', "否"),
        (Refund | int, "0", 0),
        (bool, "false", False),
    ],
)
async def test_the_output_is_an_instance_now_and_when_it_is_read_again(agents, kind, text, value):
    result = await agents.runner(text).start("Go.", output_type=kind)
    again = await agents.runner().get_result(result.run.run_id)
    assert (result.output, again.output, type(again.output)) == (value, value, type(value))


async def test_a_validators_words_go_into_the_repair_and_a_second_miss_fails(agents):
    runner = agents.runner('{"amount": 500}', '{"amount": 50}', *['{"amount": 500}'] * 2, "Plain.")
    assert (await runner.start("Go.", output_type=Refund)).output == Refund(amount=50)
    assert "a refund is at most 100" in str(agents.server.requests[1])
    failed = await runner.start("Go.", output_type=Refund, session_id="s")
    assert (failed.error.code, failed.output) == ("invalid_output", None)
    assert (await runner.explain(failed.run.run_id)).verified
    assert (await runner.start("Now talk.", session_id="s")).text == "Plain."


async def test_a_type_made_in_a_function_lasts_through_a_wait_and_a_queue(agents):
    class Local(BaseModel):
        n: int

    runner = agents.runner(call("pay"), '{"n": 1}', tools=[tool(approval=True, name="pay")(lambda: "Paid.")])
    await runner.enqueue(AgentRunRequest(input="Go.", session_id="s"), output_type=Local)
    [waiting] = await runner.advance("s")
    assert (await answer(runner, waiting, Approve())).output == Local(n=1)


def test_the_type_survives_a_restart(agents):
    agents.declare(tools={"builtin": ["file.write"]})
    agents.server.add(call("write_file", file_path="a", content=""), '[{"amount": "x"}]', '[{"amount": 2}]')
    said = [
        subprocess.check_output([sys.executable, "-c", PROGRAM, verb], cwd=agents.folder, env=environment())
        for verb in ("start", "resume")
    ]
    assert said == [b"", b"[Verdict(amount=2)]\n"]


@pytest.mark.packaging
@pytest.mark.slow
def test_mypy_knows_the_outputs_type(tmp_path):
    # Strict mode also reports an ignore comment that hides nothing.
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "program.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


async def test_the_yaml_can_name_a_type(agents):
    (agents.folder / "verdicts.py").write_text(
        "from pydantic import BaseModel\nclass Verdict(BaseModel):\n    paid: bool\n"
    )
    agents.declare(model={"response_format": "verdicts:Verdict"})
    output = (await agents.runner("{}", '{"paid": true}').start("Go.")).output
    assert repr(output) == "Verdict(paid=True)" and "paid" in str(agents.server.requests[0]["text"])
    agents.declare(model={"response_format": "verdicts:Missing"})
    with pytest.raises(IrisConfigError, match=r"agent.yaml.*\d.*response_format.*Missing"):
        agents.runner()


@pytest.mark.parametrize("kind", ["Refund", subprocess.Popen, Refund(amount=1)])
async def test_what_is_no_type_is_refused_before_anything_is_stored(agents, kind):
    runner = agents.runner()
    with pytest.raises(IrisInputError, match="type"):
        await runner.start("Go.", output_type=kind)
    assert not await runner.list_runs()
