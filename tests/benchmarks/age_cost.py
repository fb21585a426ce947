"""A run, a page of messages and `explain`, in a chat of short turns at one and ten times the size."""

import asyncio
import tempfile
import time
from pathlib import Path
from statistics import median

from iris import AgentRunner
from iris.agents import AgentConfig
from iris.ports import ModelReply

CONFIG = AgentConfig(name="a", model="openai/m", system="Answer.", session={"backend": "sqlite"})


class Model:
    async def complete(self, request, on_delta=None):
        return ModelReply(text="Noted.")


async def milliseconds(work):
    began = time.process_time()
    await work
    return (time.process_time() - began) * 1e3


async def main(folder):
    def open_runner():
        return AgentRunner.from_config(CONFIG, config_path=folder / "a.yaml", model_client=Model())

    async def in_a_new_runner():
        async with open_runner() as other:
            return await milliseconds(other.start("And now?", session_id="s"))

    async with open_runner() as runner:
        spent = []
        for number in range(1, 3001):
            spent.append(
                await milliseconds(
                    runner.start(f"Sensor 4 reads {number}.", session_id="s", run_id=str(number))
                )
            )
            if number in (20, 300, 1000, 3000):
                page = median(
                    [
                        await milliseconds(runner.get_messages("s", 2 * number - 40, limit=40))
                        for _ in range(5)
                    ]
                )
                explain = median([await milliseconds(runner.explain(str(number))) for _ in range(3)])
                window = len((await runner.explain(str(number), 0)).request.messages)
                run, afresh = median(spent[-11:]), await in_a_new_runner()
                print(
                    f"run {number:>6,}: {run:5.1f} ms, in a new runner {afresh:5.1f} ms; last page "
                    f"{page:4.1f} ms; explain {explain:5.1f} ms, with {window:,} messages in its request"
                )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        asyncio.run(main(Path(name)))
