"""The `CommandEnv` that keeps one warm bubblewrap sandbox."""

import asyncio
import os
import shlex
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from iris_bubblewrap.arguments import HOME
from iris_bubblewrap.host_files import HostFiles
from iris_bubblewrap.program import find_program
from iris_bubblewrap.sandbox import Sandbox
from iris_disk.mounts import Layout
from iris_disk.private_files import real_path
from iris_domain.config.access import BubblewrapConfig, BubblewrapNetwork
from iris_domain.ports.commands import Command, CommandEnvInfo, OutputSink
from iris_domain.secret_files import Exemption
from iris_processes.warm_sandbox import WarmSandbox

# They say where the tools are.
_INHERITED = ("PATH", "LD_LIBRARY_PATH")
# Output survives a time-out, and no bytecode litters the workspace.
_DEFAULTS = {"LANG": "C.UTF-8", "PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"}


class BubblewrapCommandEnv:
    """Protects the workspace as `DockerCommandEnv` does, and takes the same keywords.

    The workspace keeps its own path, so that the scripts of a virtual environment in it still run.
    """

    def __init__(
        self,
        config: BubblewrapConfig,
        workspace: Path,
        *,
        read_only: bool = False,
        beside_a_writer: bool = False,
        hidden: Iterable[Path] = (),
        guarded: Iterable[Path] = (),
        hidden_folders: Iterable[Path] = (),
        exemptions: Sequence[Exemption] = (),
    ) -> None:
        self._config, self._workspace, self._read_only = config, real_path(workspace), read_only
        self._more = [Path(path).expanduser().absolute() for path in config.read_only]
        files, folders = list(hidden), list(hidden_folders)
        self._hidden = [*files, *folders]
        self._layout = Layout(
            workspace,
            read_only=read_only,
            beside_a_writer=beside_a_writer,
            hidden=files,
            guarded=[*guarded, *(path for path in self._more if path.is_relative_to(self._workspace))],
            hidden_folders=folders,
            exemptions=exemptions,
        )
        self._warm = WarmSandbox(self._start, self._layout.look)

    @property
    def info(self) -> CommandEnvInfo:
        network = "no network" if self._config.network is BubblewrapNetwork.NONE else "a network"
        access = "read-only" if self._read_only else "writable"
        return CommandEnvInfo(
            shell="/bin/sh",
            python=shlex.quote(sys.executable),
            workspace=str(self._workspace),
            summary=f"Commands run in a Linux sandbox with {network} and the machine's tools read-only, "
            f"where the workspace is {access}.",
        )

    async def aprepare(self) -> None:
        """Start the sandbox now, and not at the first call."""
        await self._warm.aprepare()

    async def run(self, command: Command, on_output: OutputSink) -> int:
        return await self._warm.run(command, on_output)

    async def aclose(self) -> None:
        await self._warm.aclose()

    async def _start(self) -> Sandbox:
        program = find_program(self._workspace)
        host = await asyncio.to_thread(HostFiles, self._workspace, self._more, self._hidden)
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        variables = {"HOME": HOME, "USER": "iris", **_DEFAULTS, **inherited, **self._config.environment}
        sandbox = Sandbox(program, self._layout, host, variables)
        await sandbox.start(self._config.network)
        return sandbox
