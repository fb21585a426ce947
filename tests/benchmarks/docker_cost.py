"""What a warm command costs, against a bare exec through the Docker SDK.

    eval "$(.ci/docker DIR)" && uv run --extra sandbox python tests/benchmarks/docker_cost.py

The two take turns in the same container, which has the mounts of an agent's default layout.
"""

import asyncio
import os
import tempfile
import time
from pathlib import Path
from statistics import median

import docker

from iris_docker import DockerCommandEnv
from iris_domain.config.access import DockerConfig
from iris_domain.ports.commands import Command

REPEATS = 60


async def milliseconds(work):
    # So that neither pays for what the other leaves the engine to tidy up.
    await asyncio.sleep(0.05)
    start = time.perf_counter()
    await work()
    return (time.perf_counter() - start) * 1000


async def measure(endpoint, image, workspace):
    (workspace / ".git").mkdir()
    (workspace / "agent.yaml").touch()
    env = DockerCommandEnv(
        DockerConfig(endpoint=endpoint, image=image),
        workspace,
        read_only=False,
        hidden=[workspace / ".env", *(workspace / f".iris/session.db{end}" for end in ("", "-wal", "-shm"))],
        guarded=[workspace / "agent.yaml", workspace / ".iris/prompts"],
    )
    try:
        cold = await milliseconds(env.aprepare)
        name = bytearray()
        await env.run(Command(script="cat /etc/hostname"), lambda _, data: name.extend(data))
        container = docker.DockerClient(endpoint).containers.get(name.decode().strip())

        async def bare():
            assert container.exec_run(["/bin/sh", "-c", "echo hello"]).exit_code == 0

        async def ours():
            assert await env.run(Command(script="echo hello"), lambda *_: None) == 0

        pairs = [(await milliseconds(bare), await milliseconds(ours)) for _ in range(REPEATS)]
    finally:
        await env.aclose()
    theirs, warm = map(median, zip(*pairs, strict=True))
    print(f"{image}: start {cold:.0f} ms, bare exec {theirs:.1f} ms, run {warm:.1f} ms, {warm / theirs:.2f}x")


if __name__ == "__main__":
    for variable in ("TEST_DOCKER_BUSYBOX_IMAGE", "TEST_DOCKER_PYTHON_IMAGE"):
        with tempfile.TemporaryDirectory() as folder:
            asyncio.run(measure(os.environ["TEST_DOCKER_HOST"], os.environ[variable], Path(folder)))
