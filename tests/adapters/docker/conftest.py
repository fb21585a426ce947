import asyncio
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import pytest

from iris_docker import DockerCommandEnv
from iris_domain.config.access import DockerConfig
from iris_domain.ports.commands import Command
from support import docker_engine


@dataclass
class Ended:
    code: int
    stdout: str
    stderr: str


class Sandbox(DockerCommandEnv):
    async def sh(self, script, **options):
        output = {"stdout": bytearray(), "stderr": bytearray()}
        async with asyncio.timeout(60):
            code = await self.run(Command(script=script, **options), lambda to, data: output[to].extend(data))
        return Ended(code, *(data.decode() for data in output.values()))

    async def begun(self, script):
        """The call's task, once the script has printed something."""
        printed = asyncio.Event()
        task = asyncio.create_task(self.run(Command(script=script), lambda *_: printed.set()))
        await asyncio.wait_for(printed.wait(), 60)
        return task


@pytest.fixture
def engine():
    return docker_engine.engine()


@pytest.fixture
def client(engine):
    import docker

    with closing(docker.APIClient(engine.endpoint)) as client:
        yield client


@pytest.fixture
def workspace(tmp_path):
    (folder := tmp_path / "workspace").mkdir()
    return folder


@pytest.fixture
def containers(client, workspace):
    """Lists only this test's, as others may share the engine."""

    def over_workspace(container):
        return any(Path(mount["Source"]) == workspace for mount in container["Mounts"])

    return lambda: [found["Id"] for found in client.containers(all=True) if over_workspace(found)]


@pytest.fixture
async def sandbox(engine, workspace):
    """Makes sandboxes over `workspace`. Protected paths are given relative to it."""
    async with AsyncExitStack() as stack:

        def make(*, read_only=False, hidden=(), guarded=(), **config):
            made = Sandbox(
                DockerConfig(**{"image": engine.busybox, "endpoint": engine.endpoint, **config}),
                workspace,
                read_only=read_only,
                hidden=(workspace / name for name in hidden),
                guarded=(workspace / name for name in guarded),
            )
            stack.push_async_callback(made.aclose)
            return made

        yield make


@pytest.fixture(params=["busybox", "python"])
def either_image(request, engine):
    return getattr(engine, request.param)
