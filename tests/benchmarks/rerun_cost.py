"""The CPU of 1,000 reruns beside that of their runs, and the memory meanwhile."""

import asyncio
import gc
import tempfile
import time
from pathlib import Path

import psutil

from iris import AgentRunner, tool
from iris.agents import AgentConfig
from iris.testing import call
from iris.testing.script import to_model_reply

RUNS, STEPS, AT_ONCE = 1000, 5, 4
CONFIG = AgentConfig(name="a", model="openai/m", system="Work.", session={"backend": "sqlite"})


@tool(capabilities=["read"])
async def page(number: int):
    return f"{number} " + "text " * 200


class Model:
    async def complete(self, request, on_delta=None):
        roles = [message.role for message in request.messages]
        step = roles[len(roles) - roles[::-1].index("user") :].count("assistant")
        return to_model_reply(call("page", number=step) if step < STEPS - 1 else "Done.")


def megabytes():
    gc.collect()
    return psutil.Process().memory_info().rss / 1e6


async def measure(folder, runs_in_a_conversation):
    def open_runner():
        return AgentRunner.from_config(
            CONFIG, config_path=folder / "a.yaml", model_client=Model(), tools=[page]
        )

    async def work(lane):
        for number in range(lane * RUNS // AT_ONCE, (lane + 1) * RUNS // AT_ONCE):
            await runner.start("Go.", run_id=str(number), session_id=str(number // runs_in_a_conversation))

    began = time.process_time()
    async with open_runner() as runner:
        await asyncio.gather(*map(work, range(AT_ONCE)))
    runs, began, memory, done = time.process_time() - began, time.process_time(), [], 0
    async with open_runner() as runner:
        async for report in runner.rerun_many(list(map(str, range(RUNS))), concurrency=AT_ONCE):
            assert report.same, report
            if (done := done + 1) in (100, RUNS):
                memory.append(megabytes())
    reruns = time.process_time() - began
    print(
        f"{runs_in_a_conversation:>2} a conversation: runs {runs:.1f} s, reruns {reruns:.1f} s "
        f"({reruns / runs:.2f}); memory after 100 {memory[0]:.1f} MB, after {RUNS} {memory[1]:.1f} MB"
    )


if __name__ == "__main__":
    for length in (1, 10):
        with tempfile.TemporaryDirectory() as name:
            asyncio.run(measure(Path(name), length))
