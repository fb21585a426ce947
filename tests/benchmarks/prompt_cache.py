"""How much of a run's input is read from a simulation of Anthropic's prompt cache.

uv run python tests/benchmarks/prompt_cache.py
"""

import asyncio
import tempfile
from pathlib import Path

from iris import AgentRunner
from iris.agents import AgentConfig
from iris.testing import ModelServer, call

STEPS, ITEMS = 40, 8


def page() -> str:
    """Read the next page."""
    return "A line with some words in it.\n" * 130


def step(number):
    if number % 5:
        return call("page")
    todos = [{"text": f"Part {n}", "status": "done" if n <= number // 5 else "pending"} for n in range(ITEMS)]
    return call("write_todos", todos=todos)


async def main(folder):
    with ModelServer(*map(step, range(STEPS - 1)), "Done.", vendor="anthropic") as server:
        model = {"provider": "anthropic", "name": "claude-sonnet-5-5", "base_url": server.url}
        config = AgentConfig(name="bench", model=model, system="Read it all.", todo={"enabled": True})
        async with AgentRunner.from_config(config, config_path=folder / "agent.yaml", tools=[page]) as runner:
            run = (await runner.start("Go.")).run
    assert (run.stop_reason, run.model_steps) == ("completed", STEPS)
    usage = run.usage
    share = usage.cached_tokens / usage.input_tokens
    print(f"{share:.0%} of {usage.input_tokens:,} input tokens were read from the cache")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder)))
