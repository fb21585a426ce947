"""Keeps one sandbox running for many calls, and replaces it when it no longer protects all that it must."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Protocol

from iris_domain.errors import IrisToolError
from iris_domain.ports.commands import Command, OutputSink
from iris_processes.waiting import to_completion

_MOST_RENEWALS = 3


class SandboxLostError(IrisToolError):
    """It had gone before the script could start."""


class Sandbox(Protocol):
    def is_sound(self) -> bool:
        """Whether it is thought to run, with every protected path still covered."""
        ...

    async def run(self, command: Command, on_output: OutputSink) -> int: ...

    async def remove(self) -> None:
        """Returns when nothing in it is left. It may be asked again."""
        ...


class WarmSandbox:
    """`look` finds what there is to protect. It blocks, and is asked before each call."""

    def __init__(self, start: Callable[[], Awaitable[Sandbox]], look: Callable[[], None]) -> None:
        self._start, self._look = start, look
        self._sandbox: Sandbox | None = None
        self._renewal: asyncio.Task[None] | None = None
        self._calls: set[asyncio.Future[None]] = set()
        self._closed = False

    async def aprepare(self) -> None:
        await self._sound()

    async def run(self, command: Command, on_output: OutputSink) -> int:
        try:
            return await self._run(command, on_output)
        except SandboxLostError:
            return await self._run(command, on_output)

    async def aclose(self) -> None:
        self._closed = True
        await to_completion(self._close())

    async def _run(self, command: Command, on_output: OutputSink) -> int:
        sandbox = await self._sound()
        ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        if not command.in_background:
            self._calls.add(ended)
        try:
            return await sandbox.run(command, on_output)
        finally:
            self._calls.discard(ended)
            ended.set_result(None)

    async def _sound(self) -> Sandbox:
        renewals = 0
        if self._sandbox:
            await asyncio.to_thread(self._look)
        while not self._closed:
            if self._renewal is None or self._renewal.done():
                if self._sandbox and self._sandbox.is_sound():
                    return self._sandbox
                if (renewals := renewals + 1) > _MOST_RENEWALS:
                    raise IrisToolError("The workspace's protected files keep being replaced. Try again.")
                self._renewal = asyncio.create_task(self._renew())
                # Whoever waited for it may have been cancelled.
                self._renewal.add_done_callback(lambda task: task.cancelled() or task.exception())
            await asyncio.shield(self._renewal)
        raise IrisToolError("The sandbox has been closed.")

    async def _renew(self) -> None:
        if self._sandbox:
            # Never two at once: a command in the old one could swap a path for a link to anywhere on the
            # host, just before that is mounted in the new one.
            if self._calls:
                await asyncio.wait(self._calls)
            await self._sandbox.remove()
            self._sandbox = None
        if not self._closed:
            self._sandbox = await self._start()

    async def _close(self) -> None:
        # First, as a renewal may be waiting for this one's calls.
        if self._sandbox:
            await self._sandbox.remove()
        if self._renewal and not self._renewal.done():
            await asyncio.wait([self._renewal])
        if self._sandbox:
            await self._sandbox.remove()
