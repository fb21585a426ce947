"""One container, from its creation to its removal."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import count
from secrets import token_hex
from typing import TYPE_CHECKING

from iris_disk.mounts import Layout, Mount
from iris_docker.call import Call, NotStartedError
from iris_docker.keeper import Keeper, keeper_invocation
from iris_docker.specification import specify
from iris_docker.stream import Stream
from iris_domain.config.access import DockerConfig
from iris_domain.errors import IrisConfigError, IrisToolError
from iris_domain.ports.commands import Command, OutputSink
from iris_processes.waiting import in_thread, to_completion
from iris_processes.warm_sandbox import SandboxLostError

if TYPE_CHECKING:
    from iris_docker.engine import Engine


class Container:
    _engine: "Engine"
    _keeper: Keeper

    def __init__(self, config: DockerConfig, layout: Layout) -> None:
        self._config, self._layout = config, layout
        self._name = f"iris-{token_hex(8)}"
        self._mounts: list[Mount] = []
        self._marks = count(1_000_000_001)
        self._calls: set[Call] = set()
        self._undo = ExitStack()
        self._removal: asyncio.Future[None] | None = None

    async def start(self, owner: str, is_gone: Callable[[str], bool]) -> None:
        try:
            await in_thread(partial(self._create, owner, is_gone))
            stream = Stream(partial(self._engine.attach, self._name))
            self._keeper = Keeper(stream)
            self._undo.callback(stream.close)
            await stream.open()
            await in_thread(partial(self._engine.start, self._name))
            await self._keeper.greet()
        except BaseException:
            await self.remove()
            raise

    def is_sound(self) -> bool:
        return self._removal is None and self._layout.mounts() == self._mounts

    async def run(self, command: Command, on_output: OutputSink) -> int:
        call = Call(command, next(self._marks), partial(self._engine.execute, self._name))
        self._calls.add(call)
        try:
            return await self._finish(call, await call.prepare(), on_output)
        except NotStartedError as error:
            raise await to_completion(self._recover(error)) from None
        finally:
            call.close()
            self._calls.remove(call)

    async def remove(self) -> None:
        if self._removal is None:
            # The engine can't remove a container while output that nobody reads holds it up.
            for call in self._calls:
                call.close()
            self._removal = asyncio.get_running_loop().run_in_executor(None, self._undo.close)
        await to_completion(self._removal)

    def _create(self, owner: str, is_gone: Callable[[str], bool]) -> None:
        from iris_docker.engine import Engine

        self._engine = engine = Engine(self._config.endpoint)
        self._undo.callback(engine.close)
        engine.remove_orphans(is_gone)
        engine.image_id(self._config.image)
        try:
            self._mounts = self._layout.hold(self._undo)
            entrypoint = keeper_invocation(self._mounts[0].path)
        except OSError as error:
            raise IrisConfigError(f"The workspace can't be shown in a container: {error}") from error
        specification = specify(self._config, engine.describe(), self._mounts, owner, entrypoint)
        self._undo.callback(engine.remove, self._name)
        engine.create(self._name, specification)

    async def _finish(self, call: Call, group: int, on_output: OutputSink) -> int:
        code = None
        try:
            code = await call.run(on_output)
        finally:
            if code is None:
                call.close()
                await to_completion(self._kill(call.mark, group))
        if code is None:
            cause = "The container stopped" if self._removal else "The shell that watched it was killed"
            raise IrisToolError(f"The command's exit code is unknown. {cause} while it ran.")
        return code

    async def _kill(self, mark: int, group: int) -> None:
        if self._removal or not await self._keeper.kill(mark, group):
            await self.remove()

    async def _recover(self, error: NotStartedError) -> IrisToolError:
        if self._removal or not await self._keeper.answers():
            await self.remove()
            return SandboxLostError(f"The container stopped before the command could start: {error}")
        problem = (
            "The command could not start, probably as the container is at its limit of "
            f"{self._config.pids_limit} processes or {self._config.memory_mb} MB ({error})."
        )
        if len(self._calls) > 1:
            return IrisToolError(f"{problem} Try again when the other commands have ended.")
        # Only background processes are left, and no command could be started to kill them.
        await self.remove()
        return IrisToolError(f"{problem} All its background processes have now been killed. Try again.")
