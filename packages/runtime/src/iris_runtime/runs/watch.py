"""Keeps a working run's lease, and breaks into a slow request or call when the run must stop."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from iris_domain.errors import IrisLeaseError, IrisStoreError
from iris_domain.journal.events import ActivationStarted, CancelRequested
from iris_domain.runs import RunPhase
from iris_runtime.agent import Agent
from iris_runtime.journal.reader import read_events
from iris_runtime.journal.run_journal import Journal
from iris_runtime.log import log_failure
from iris_runtime.runs.ending import Ending
from iris_runtime.runs.lease_keeper import kept_while_blocked
from iris_runtime.runs.limits import cancelled, stop_due

LOOK_EVERY_SECONDS = 0.4


class Interruption(Exception):
    def __init__(self, ending: Ending) -> None:
        self.ending = ending


@asynccontextmanager
async def watched(agent: Agent, journal: Journal) -> AsyncIterator[None]:
    """Raises `Interruption` or `IrisLeaseError` out of the block, once its work has been cancelled."""
    # A time-out scope, because it tells its own cancellation from the caller's.
    scope = asyncio.timeout(None)
    try:
        async with scope:
            watcher = asyncio.create_task(_watch(agent, journal, scope))
            try:
                with kept_while_blocked(agent.store, journal):
                    yield
            finally:
                watcher.cancel()
    except TimeoutError:
        if not scope.expired():
            raise
        raise watcher.result() from None


async def _watch(agent: Agent, journal: Journal, scope: asyncio.Timeout) -> Interruption | IrisLeaseError:
    while True:
        await asyncio.sleep(LOOK_EVERY_SECONDS)
        reason: Interruption | IrisLeaseError | None = None
        try:
            news = [event async for event in read_events(agent.store, journal.session_id, journal.version)]
            requests = (cancelled(event) for event in news if isinstance(event, CancelRequested))
            if ending := stop_due(journal.run, agent.clock.now()) or next(requests, None):
                reason = Interruption(ending)
            else:
                await journal.renew_lease(if_due=not any(isinstance(e, ActivationStarted) for e in news))
        except IrisLeaseError as error:
            reason, journal.is_displaced = error, True
        except IrisStoreError as error:
            log_failure("The store can't be reached to keep the lease", error, agent.cleaner)
        # While the last commit is on its way, there is nothing left to interrupt.
        if reason and journal.run.phase is RunPhase.ACTIVE:
            scope.reschedule(asyncio.get_running_loop().time())
            return reason
