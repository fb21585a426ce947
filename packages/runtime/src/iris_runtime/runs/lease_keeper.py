"""Renewing leases from a thread while their event loop is blocked, and naming what blocks it."""

import asyncio
import inspect
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from iris_domain.ports.store import Store
from iris_runtime.journal.writer import Writer
from iris_runtime.log import logger

TICK_SECONDS = 0.5
REPORT_AFTER_SECONDS = 5
STUCK_AFTER_SECONDS = 300
"""After that the loop counts as stuck for good, and its runs are left for others to recover."""

_keepers: dict[asyncio.AbstractEventLoop, "_Keeper"] = {}
_lock = threading.Lock()


@contextmanager
def kept_while_blocked(store: Store, writer: Writer) -> Iterator[None]:
    loop = asyncio.get_running_loop()
    with _lock:
        keeper = _keepers[loop] = _keepers.get(loop) or _Keeper(loop)
        keeper.held[writer] = store
    try:
        yield
    finally:
        del keeper.held[writer]


class _Keeper:
    """Its thread lasts as long as the loop has runs at work."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop, self._loop_thread = loop, threading.get_ident()
        self.held: dict[Writer, Store] = {}
        # Counted in ticks, so that a process that was frozen as a whole blames nobody.
        self._unanswered_ticks = 0
        threading.Thread(target=self._keep, name="iris-leases", daemon=True).start()

    def _keep(self) -> None:
        while self._is_needed():
            self._unanswered_ticks += 1
            if self._unanswered_ticks == 1:
                # The loop may have been closed since.
                with suppress(RuntimeError):
                    self._loop.call_soon_threadsafe(self._answer)
            time.sleep(TICK_SECONDS)
            if (ticks := self._unanswered_ticks) and self._loop.is_running():
                self._stand_in(ticks)

    def _is_needed(self) -> bool:
        with _lock:
            if self.held and not self._loop.is_closed():
                return True
            del _keepers[self._loop]
            return False

    def _answer(self) -> None:
        self._unanswered_ticks = 0

    def _stand_in(self, ticks: int) -> None:
        stuck_at = round(STUCK_AFTER_SECONDS / TICK_SECONDS)
        if ticks == round(REPORT_AFTER_SECONDS / TICK_SECONDS):
            logger.warning(
                "The event loop has been blocked for %g s, in %s. Every run here waits for it. "
                "Make a tool that blocks a plain `def`, or use asyncio.to_thread.",
                REPORT_AFTER_SECONDS,
                self._culprit(),
            )
        if ticks == stuck_at:
            logger.error("The event loop is stuck in %s. Its runs' leases will now lapse.", self._culprit())
        due = [(writer, store) for writer, store in self.held.copy().items() if writer.is_due_for_renewal]
        if due and ticks < stuck_at:
            asyncio.run(_renew(due))

    def _culprit(self) -> str:
        """The innermost async function is the one that should have awaited."""
        frame = sys._current_frames().get(self._loop_thread)  # noqa: SLF001 - documented, despite its name
        stack = list(traceback.walk_stack(frame)) if frame else []
        coroutines = [entry for entry in stack if entry[0].f_code.co_flags & inspect.CO_COROUTINE]
        for found, line in coroutines or stack:
            return f"{found.f_code.co_qualname} ({found.f_code.co_filename}, line {line})"
        return "unknown code"


async def _renew(due: list[tuple[Writer, Store]]) -> None:
    """A store's connections may belong to the blocked loop, so only one that can be reopened is used."""
    stores = {id(store): store for _, store in due}
    reopened: dict[int, Store] = {}
    for key, store in stores.items():
        # One that can't must not cost the others their leases.
        with suppress(Exception):
            reopened[key] = store.reopened()  # type: ignore[attr-defined]
    renewals = (
        writer.renew_lease(through=reopened[id(store)]) for writer, store in due if id(store) in reopened
    )
    # The run itself finds out what has failed, when it goes on.
    await asyncio.gather(*renewals, return_exceptions=True)
    await asyncio.gather(*(store.aclose() for store in reopened.values()), return_exceptions=True)
