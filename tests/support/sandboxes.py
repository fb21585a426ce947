"""The two sandboxes, as adapters and as YAML."""

import asyncio
import shutil
from contextlib import AsyncExitStack
from dataclasses import dataclass

import pytest

from iris.agents import BubblewrapConfig, DockerConfig
from iris.sandbox import BubblewrapCommandEnv, Command, DockerCommandEnv
from support.docker_engine import engine

SANDBOXES = [pytest.param(mode, marks=getattr(pytest.mark, mode)) for mode in ("docker", "bubblewrap")]
MODES = ["native", *SANDBOXES]


def command_keys(mode):
    """The `command` section for a mode. It skips the test where the mode can't run."""
    if mode == "docker":
        return {"mode": mode, "docker": {"endpoint": engine().endpoint, "image": engine().busybox}}
    if mode == "bubblewrap" and not shutil.which("bwrap"):
        pytest.skip("install bubblewrap")
    return {"mode": mode}


@dataclass
class Ended:
    code: int
    stdout: str
    stderr: str


class Scripts:
    async def sh(self, script, **options):
        output = {"stdout": bytearray(), "stderr": bytearray()}
        async with asyncio.timeout(60):
            code = await self.run(Command(script=script, **options), lambda to, data: output[to].extend(data))
        return Ended(code, *(data.decode() for data in output.values()))

    async def begun(self, script, **options):
        """The call's task, once the script has printed something."""
        printed = asyncio.Event()
        task = asyncio.create_task(self.run(Command(script=script, **options), lambda *_: printed.set()))
        await asyncio.wait_for(printed.wait(), 60)
        return task


class InDocker(Scripts, DockerCommandEnv):
    pass


class InBubblewrap(Scripts, BubblewrapCommandEnv):
    pass


class Sandboxes(AsyncExitStack):
    """Call it for a sandbox over `workspace`. Protected paths are given relative to that."""

    def __init__(self, mode, workspace):
        super().__init__()
        self._mode, self._workspace, self._keys = mode, workspace, command_keys(mode).get(mode, {})

    def __call__(self, *, read_only=False, hidden=(), guarded=(), shown=(), **keys):
        if self._mode == "docker":
            kind, config = InDocker, DockerConfig(**self._keys | keys)
        else:
            kind, config = InBubblewrap, BubblewrapConfig(read_only=shown, **keys)
        made = kind(
            config,
            self._workspace,
            read_only=read_only,
            hidden=(self._workspace / name for name in hidden),
            guarded=(self._workspace / name for name in guarded),
        )
        self.push_async_callback(made.aclose)
        return made


async def cancel(task):
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
