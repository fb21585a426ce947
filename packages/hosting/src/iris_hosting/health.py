"""Whether a host's store works. One that can be read may still refuse every write."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from iris.exceptions import IrisError, IrisStoreError
from iris.harness import AgentRunner

ANSWER_WITHIN_SECONDS = 2.0
_SILENT, _UNWRITABLE = "The store doesn't answer.", "The store can't be written."


class Health:
    def __init__(self, runner: AgentRunner) -> None:
        self._runner, self._has_failed = runner, False
        self._check: asyncio.Task[str | None] | None = None

    @contextmanager
    def noting_failures(self) -> Iterator[None]:
        try:
            yield
        except IrisStoreError:
            self._has_failed = True
            raise

    async def problem(self) -> str | None:
        """Those who ask while a check is under way share it, so none pile up on a frozen store."""
        if self._check is None or self._check.done():
            self._check = asyncio.create_task(self._find_problem())
        done, _ = await asyncio.wait([self._check], timeout=ANSWER_WITHIN_SECONDS)
        return done.pop().result() if done else _SILENT

    async def _find_problem(self) -> str | None:
        try:
            await self._runner.list_runs(phase="terminal", limit=1, subagents=True)
        except IrisError:
            return _SILENT
        # It makes its own write, since a host that is reported unwell is sent no work.
        if self._has_failed:
            try:
                await self._runner.check_store()
            except IrisError:
                return _UNWRITABLE
            self._has_failed = False
        return None
