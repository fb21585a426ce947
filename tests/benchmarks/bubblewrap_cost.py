"""A trivial command in the bubblewrap sandbox, against the same in a warm container.

    eval "$(.ci/docker DIR)" && uv run --extra sandbox python tests/benchmarks/bubblewrap_cost.py

The two take turns. Each has a workspace with an agent's default layout.
"""

import asyncio
import os
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median

from iris.agents import BubblewrapConfig, DockerConfig
from iris.sandbox import BubblewrapCommandEnv, Command, DockerCommandEnv

REPEATS = 100


async def milliseconds(work):
    # So that neither pays for what the other leaves to be tidied up.
    await asyncio.sleep(0.05)
    start = time.perf_counter()
    assert not await work
    return (time.perf_counter() - start) * 1000


def sandbox(kind, config, stack):
    workspace = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    (workspace / ".git").mkdir()
    (workspace / "agent.yaml").touch()
    hidden = [workspace / ".env", *(workspace / f".iris/session.db{end}" for end in ("", "-wal", "-shm"))]
    env = kind(
        config, workspace, hidden=hidden, guarded=[workspace / "agent.yaml", workspace / ".iris/prompts"]
    )
    stack.push_async_callback(env.aclose)
    return env


async def main():
    engine = DockerConfig(
        endpoint=os.environ["TEST_DOCKER_HOST"], image=os.environ["TEST_DOCKER_BUSYBOX_IMAGE"]
    )
    async with AsyncExitStack() as stack:
        envs = (
            sandbox(BubblewrapCommandEnv, BubblewrapConfig(), stack),
            sandbox(DockerCommandEnv, engine, stack),
        )
        starts = [await milliseconds(env.aprepare()) for env in envs]
        hello = Command(script="echo hello")
        pairs = [
            [await milliseconds(env.run(hello, lambda *_: None)) for env in envs] for _ in range(REPEATS)
        ]
    for name, (ours, dockers) in {"start": starts, "command": map(median, zip(*pairs, strict=True))}.items():
        print(f"{name}: bubblewrap {ours:.1f} ms, Docker {dockers:.1f} ms, {ours / dockers:.2f}x")


if __name__ == "__main__":
    asyncio.run(main())
