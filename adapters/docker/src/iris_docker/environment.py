"""The `CommandEnv` that keeps one warm container."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from iris_disk.mounts import Layout
from iris_docker.container import Container
from iris_docker.scripts import SHELL
from iris_docker.specification import WORKSPACE
from iris_domain.config.access import DockerConfig, DockerNetwork
from iris_domain.ports.commands import Command, CommandEnvInfo, OutputSink
from iris_domain.secret_files import Exemption
from iris_processes.holders import ProcessHolders
from iris_processes.warm_sandbox import WarmSandbox


class DockerCommandEnv:
    """Commands can't read or change `hidden` files, nor change `guarded` paths or the workspace's `.git`.

    A hidden name that ends in `-wal` is a SQLite store's. Its whole folder is hidden, except for the
    guarded paths in it. Other hidden files read as empty, and what is written to them is dropped.
    Secret files and other agents' state are looked for before each call, and hidden in the same way.
    A `read_only` one is `beside_a_writer` if another container may change the workspace meanwhile.
    """

    def __init__(
        self,
        config: DockerConfig,
        workspace: Path,
        *,
        read_only: bool = False,
        beside_a_writer: bool = False,
        hidden: Iterable[Path] = (),
        guarded: Iterable[Path] = (),
        hidden_folders: Iterable[Path] = (),
        exemptions: Sequence[Exemption] = (),
    ) -> None:
        self._config, self._read_only, self._holders = config, read_only, ProcessHolders()
        self._layout = Layout(
            workspace,
            read_only=read_only,
            beside_a_writer=beside_a_writer,
            hidden=hidden,
            guarded=guarded,
            hidden_folders=hidden_folders,
            exemptions=exemptions,
        )
        self._ownership = ExitStack()
        self._owner: str | None = None
        self._warm = WarmSandbox(self._start, self._layout.look)

    @property
    def info(self) -> CommandEnvInfo:
        network = "no network" if self._config.network is DockerNetwork.NONE else "a network"
        access = "read-only" if self._read_only else "writable"
        summary = f"Commands run in a Linux container with {network}, where {WORKSPACE} is {access}."
        if ports := ", ".join(map(str, self._config.ports)):
            summary += f" The user can reach a server that listens on 0.0.0.0, at these ports: {ports}."
        return CommandEnvInfo(
            shell=SHELL,
            python="python3",
            workspace=str(WORKSPACE),
            summary=summary,
        )

    async def aprepare(self) -> None:
        """Start the container now, and not at the first call."""
        await self._warm.aprepare()

    async def run(self, command: Command, on_output: OutputSink) -> int:
        return await self._warm.run(command, on_output)

    async def aclose(self) -> None:
        with self._ownership:
            await self._warm.aclose()

    async def _start(self) -> Container:
        self._owner = self._owner or self._ownership.enter_context(self._holders.new())
        container = Container(self._config, self._layout)
        await container.start(self._owner, self._holders.is_gone)
        return container
