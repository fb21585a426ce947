"""Doing what nobody asks for again: beginning queued runs, and ending waits whose time is up."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from iris.exceptions import IrisError
from iris.harness import AgentRunner

logger = logging.getLogger("iris.server")

SWEEP_SECONDS = 5.0
_AT_ONCE = 32
_MOST_SWEEPS_SKIPPED = 720


class Sweeper:
    """`advance` returns whether it got anywhere in that conversation."""

    def __init__(
        self,
        runner: AgentRunner,
        advance: Callable[[str], Awaitable[bool]],
        spawn: Callable[[Coroutine[Any, Any, None]], None],
    ) -> None:
        self._runner, self._advance, self._spawn = runner, advance, spawn
        self._room = asyncio.Semaphore(_AT_ONCE)
        self._taken: set[str] = set()
        self._sweeps = 0
        self._put_off: dict[str, tuple[int, int]] = {}
        """For a conversation that this runner can't advance: how many sweeps it skips, and the last."""

    async def run(self) -> None:
        is_failing = False
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            try:
                await self._sweep()
                is_failing = False
            except IrisError as error:
                if not is_failing:
                    logger.warning("The search for queued runs will be made again. %s", error)
                is_failing = True

    async def _sweep(self) -> None:
        due = await self._runner.list_due_sessions(recover=False)
        self._sweeps += 1
        self._put_off = {one: self._put_off[one] for one in due if one in self._put_off}
        for session_id in due:
            if session_id not in self._taken and self._sweeps > self._put_off.get(session_id, (0, 0))[1]:
                self._taken.add(session_id)
                self._spawn(self._take(session_id))

    async def _take(self, session_id: str) -> None:
        has_advanced = False
        try:
            async with self._room:
                has_advanced = await self._advance(session_id)
        finally:
            self._taken.discard(session_id)
            skipped, _ = self._put_off.pop(session_id, (0, 0))
            if not has_advanced:
                skipped = min(skipped * 2 or 1, _MOST_SWEEPS_SKIPPED)
                self._put_off[session_id] = skipped, self._sweeps + skipped
