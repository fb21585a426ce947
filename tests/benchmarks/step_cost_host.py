"""The process that `step_cost.py` measures. It imports only what a user's program would."""

import asyncio
import json
import sys
import time
from pathlib import Path

from iris.agents import AgentConfig
from iris.harness import AgentRunner, RunLimits


async def echo(text: str) -> str:
    """Echo the text."""
    return text.ljust(1024, "x")


def runner_for(url, route, task):
    transport, provider, name = route.split("/")
    model = {"provider": provider, "name": name, "base_url": url, "api_style": "chat_completions"}
    config = AgentConfig(
        name="bench",
        model=model | {"transport": transport},
        system=f"Use the tool: {task}",
        session={"backend": "sqlite"},
    )
    return AgentRunner.from_config(config, tools=[echo])


async def main(url, route, steps, at_once, delay):
    if int(steps):
        async with runner_for(url, route, "2-0") as warming:
            await warming.start("go")
    async with runner_for(url, route, f"{steps}-{delay}") as runner:
        wall, cpu, limits = time.perf_counter(), time.process_time(), RunLimits(max_model_steps=1000)
        results = await asyncio.gather(*(runner.start("go", limits=limits) for _ in range(int(at_once))))
        figures = {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}
        assert {(result.text, result.run.model_steps) for result in results} == {("done", int(steps) + 1)}
        figures["stored"] = sum(
            file.stat().st_size for file in Path(".iris").glob("*.db*") if "shm" not in file.name
        )
        figures["peak"] = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
        print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
