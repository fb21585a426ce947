"""Gives committed events to a host's listeners, in order, where no listener can harm a run."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable
from copy import deepcopy

from iris_domain.cleaning import Cleaner
from iris_domain.journal.events import ConfigurationApplied, Event
from iris_runtime.log import log_failure, logger
from iris_threads import call_user_code

Listener = Callable[[Event], object]

PATIENCE_SECONDS = 1.0
CLOSING_SECONDS = 5.0
MAX_WAITING_EVENTS = 10_000


def for_a_host(event: Event) -> Event:
    """So that a host can't change the agent's own description. The copy is slow, and is made once."""
    if isinstance(event, ConfigurationApplied):
        return event.model_copy(update={"configuration": event.configuration.derived(deepcopy)})
    return event


class Listeners:
    def __init__(self, listeners: Iterable[Listener], cleaner: Cleaner) -> None:
        self._feeds = [_Feed(listener, cleaner) for listener in listeners]

    def publish(self, event: Event) -> None:
        for feed in self._feeds:
            feed.add(for_a_host(event))

    async def settle(self, seconds: float = PATIENCE_SECONDS) -> None:
        """Give listeners a moment to catch up, so that a host usually finds a run's events delivered."""
        if marks := [feed.mark() for feed in self._feeds if feed.is_busy and not feed.is_stuck]:
            await asyncio.wait(marks, timeout=seconds)

    async def aclose(self) -> None:
        await self.settle(CLOSING_SECONDS)
        for feed in self._feeds:
            feed.stop()


class _Feed:
    def __init__(self, listener: Listener, cleaner: Cleaner) -> None:
        self._listener, self._cleaner = listener, cleaner
        self._name = f"Listener {getattr(listener, '__qualname__', type(listener).__name__)}"
        self._waiting: deque[Event | asyncio.Future[None]] = deque()
        self._task: asyncio.Task[None] | None = None
        self._is_dropping = self.is_stuck = False

    @property
    def is_busy(self) -> bool:
        return self._task is not None and not self._task.done()

    def add(self, event: Event) -> None:
        full = len(self._waiting) >= MAX_WAITING_EVENTS
        if full and not self._is_dropping:
            logger.warning("%s is too far behind, and is missing events. list_events has them.", self._name)
        self._is_dropping = full
        if not full:
            self._waiting.append(event)
        if not self.is_busy:
            self._task = asyncio.create_task(self._deliver())

    def mark(self) -> asyncio.Future[None]:
        """Done when all that is waiting now has been delivered."""
        mark: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.append(mark)
        return mark

    def stop(self) -> None:
        if self._task and self._task.cancel():
            missed = sum(isinstance(item, Event) for item in self._waiting)
            logger.warning(
                "%s was still at work when the runner closed, and missed %d events.", self._name, missed
            )

    async def _deliver(self) -> None:
        while self._waiting:
            item = self._waiting.popleft()
            if isinstance(item, Event):
                await self._call(item)
            else:
                item.set_result(None)

    async def _call(self, event: Event) -> None:
        alarm = asyncio.get_running_loop().call_later(PATIENCE_SECONDS, self._note_stuck, event)
        try:
            await call_user_code(self._listener, event)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if self._task and self._task.cancelling():
                raise
            log_failure(f"{self._name} raised on {event.kind}", error, self._cleaner)
        finally:
            alarm.cancel()
            self.is_stuck = False

    def _note_stuck(self, event: Event) -> None:
        self.is_stuck = True
        logger.warning("%s has not returned from %s. Runs go on without it.", self._name, event.kind)
