"""A runner's background commands. They are kept in memory only, since they end with their host."""

import asyncio
from collections.abc import Sequence
from secrets import token_hex

from iris_domain.config.access import BackgroundConfig
from iris_domain.errors import IrisError, IrisToolError, describe_exception
from iris_domain.ports.commands import Command, OutputStream
from iris_domain.tools import ToolContext
from iris_runtime.commands.live import MaskedStream, Unread
from iris_runtime.commands.running import CommandPlace

UNREAD_CHARS = 16_000
MOST_RUNNING_IN_ALL = 64
MOST_ENDED, MOST_ENDED_IN_ALL = 16, 256


class BackgroundCommand:
    """An ordinary call of the `CommandEnv` that nobody waits for, so it works in any of them."""

    def __init__(
        self, context: ToolContext, label: str, command: Command, place: CommandPlace, seconds: float
    ) -> None:
        # Not a count, or a new process would give an id that the conversation knows to another command.
        self.id = f"cmd_{token_hex(4)}"
        self.session_id, self.owner, self.label = context.session_id, context.owner, label
        self.status, self.has_failed = "running", False
        self.unread = Unread(UNREAD_CHARS)
        self._masked = {name: MaskedStream(place.cleaner) for name in ("stdout", "stderr")}
        self._task = asyncio.create_task(self._run(command, place, seconds))

    @property
    def is_running(self) -> bool:
        return not self._task.done()

    async def wait(self, seconds: float) -> None:
        await asyncio.wait([self._task], timeout=seconds)

    async def stop(self) -> None:
        # A second cancellation would interrupt the killing.
        if not self._task.cancelling() and self._task.cancel():
            self.status = "stopped"
        await asyncio.wait([self._task])

    async def _run(self, command: Command, place: CommandPlace, seconds: float) -> None:
        try:
            async with asyncio.timeout(seconds):
                code = await place.env.run(command, self._add)
            self.status, self.has_failed = f"exited with code {code}", code != 0
        except TimeoutError:
            self.status, self.has_failed = f"killed at its limit of {seconds:g} s", True
        except Exception as error:
            cause = str(error) if isinstance(error, IrisError) else describe_exception(error)
            self.status, self.has_failed = f"failed. {cause}", True
        finally:
            for masked in self._masked.values():
                self.unread.add(masked.finish())

    def _add(self, stream: OutputStream, data: bytes) -> None:
        self.unread.add(self._masked[stream].add(data))


class BackgroundCommands:
    def __init__(self, place: CommandPlace, config: BackgroundConfig) -> None:
        self._place, self._config = place, config
        self._all: list[BackgroundCommand] = []

    def of(self, context: ToolContext) -> list[BackgroundCommand]:
        """By owner too: another process may have deleted the conversation, and someone else taken its id."""
        return [
            one for one in self._all if (one.session_id, one.owner) == (context.session_id, context.owner)
        ]

    def require(self, context: ToolContext, command_id: str) -> BackgroundCommand:
        for command in self.of(context):
            if command.id == command_id:
                return command
        raise IrisToolError(
            f"This conversation has no background command '{command_id}' here. Each ends with the "
            "program that started it. list_commands shows those that there are."
        )

    def start(
        self, context: ToolContext, label: str, command: Command, seconds: float | None
    ) -> BackgroundCommand:
        most, longest = self._config.max_running, self._config.timeout_seconds
        running = [one.id for one in self.of(context) if one.is_running]
        if len(running) >= most:
            raise IrisToolError(
                f"Not started: at most {most} may run at once. Stop one of {', '.join(running)}."
            )
        if sum(one.is_running for one in self._all) >= max(most, MOST_RUNNING_IN_ALL):
            raise IrisToolError("Not started: this host runs all the background commands it may. Try later.")
        self._forget_ended(self.of(context), MOST_ENDED)
        self._forget_ended(self._all, MOST_ENDED_IN_ALL)
        started = BackgroundCommand(context, label, command, self._place, min(seconds or longest, longest))
        self._all.append(started)
        return started

    async def erase(self, session_id: str) -> None:
        erased = [command for command in self._all if command.session_id == session_id]
        await asyncio.gather(*(command.stop() for command in erased))
        self._all = [command for command in self._all if command not in erased]

    async def aclose(self) -> None:
        await asyncio.gather(*(command.stop() for command in self._all))

    def _forget_ended(self, among: Sequence[BackgroundCommand], kept: int) -> None:
        for command in [one for one in reversed(among) if not one.is_running][kept:]:
            self._all.remove(command)
