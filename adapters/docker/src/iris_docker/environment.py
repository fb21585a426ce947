"""The `CommandEnv` that keeps one warm container."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from iris_docker.container import Container, ContainerLostError
from iris_docker.mounts import WORKSPACE, Layout
from iris_docker.scripts import SHELL
from iris_docker.waiting import to_completion
from iris_domain.config.access import DockerConfig, DockerNetwork
from iris_domain.errors import IrisToolError
from iris_domain.ports.commands import Command, CommandEnvInfo, OutputSink
from iris_domain.secret_files import Exemption
from iris_processes.holders import ProcessHolders

_MOST_RENEWALS = 3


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
        self._container: Container | None = None
        self._renewal: asyncio.Task[None] | None = None
        self._closed = False

    @property
    def info(self) -> CommandEnvInfo:
        network = "no network" if self._config.network is DockerNetwork.NONE else "a network"
        access = "read-only" if self._read_only else "writable"
        return CommandEnvInfo(
            shell=SHELL,
            python="python3",
            workspace=str(WORKSPACE),
            summary=f"Commands run in a Linux container with {network}, where {WORKSPACE} is {access}.",
        )

    async def aprepare(self) -> None:
        """Start the container now, and not at the first call."""
        await self._sound_container()

    async def run(self, command: Command, on_output: OutputSink) -> int:
        try:
            return await (await self._sound_container()).run(command, on_output)
        except ContainerLostError:
            return await (await self._sound_container()).run(command, on_output)

    async def aclose(self) -> None:
        self._closed = True
        await to_completion(self._close())

    async def _sound_container(self) -> Container:
        renewals = 0
        if self._container:
            await asyncio.to_thread(self._layout.look)
        while not self._closed:
            if self._renewal is None or self._renewal.done():
                if self._container and self._container.is_sound():
                    return self._container
                if (renewals := renewals + 1) > _MOST_RENEWALS:
                    raise IrisToolError("The workspace's protected files keep being replaced. Try again.")
                self._renewal = asyncio.create_task(self._renew())
                # Whoever waited for it may have been cancelled.
                self._renewal.add_done_callback(lambda task: task.cancelled() or task.exception())
            await asyncio.shield(self._renewal)
        raise IrisToolError("The container has been closed.")

    async def _renew(self) -> None:
        if self._container:
            # Never two at once: a command in the old one could swap a path for a link to anywhere on the
            # host, just before the engine mounts it in the new one.
            await self._container.retire()
            self._container = None
        if not self._closed:
            self._owner = self._owner or self._ownership.enter_context(self._holders.new())
            container = Container(self._config, self._layout)
            await container.start(self._owner, self._holders.is_gone)
            self._container = container

    async def _close(self) -> None:
        with self._ownership:
            # First, as a renewal may be waiting for this one's calls.
            if self._container:
                await self._container.remove()
            if self._renewal and not self._renewal.done():
                await asyncio.wait([self._renewal])
            if self._container:
                await self._container.remove()
