"""Appending to a journal, with its lease or beside whoever holds that. Runs and maintenance both use it."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TypeVar

from iris_domain.errors import IrisConflictError, IrisStoreError, IrisVersionConflictError
from iris_domain.journal.codec import encode
from iris_domain.journal.events import Event
from iris_domain.ports.clock import Clock
from iris_domain.ports.store import Append, Lease, LeaseAction, RunRow, Store
from iris_domain.runs import RESERVED_PREFIX
from iris_runtime.ids import new_event_id
from iris_runtime.journal.reader import read_events

SomeEvent = TypeVar("SomeEvent", bound=Event)
Publish = Callable[[Event], None]

LEASE_SECONDS = 15.0
RENEW_EVERY_SECONDS = LEASE_SECONDS / 3
LOCKS_PREFIX = f"{RESERVED_PREFIX}turns:"
"""Of the journals that only carry a lease, and are never read."""


class Writer:
    def __init__(self, store: Store, clock: Clock, session_id: str, version: int, run_id: str = "") -> None:
        self.session_id, self.run_id, self.version = session_id, run_id, version
        self._store, self._clock = store, clock
        self._lease: Lease | None = None
        self.has_lease = False
        """Whether the append that takes it is committed. It may have been lost or released since."""
        self._renewed_at = time.monotonic()

    def stamped(self, event: SomeEvent, sequence: int) -> SomeEvent:
        """An event that is stamped again keeps its id and its time."""
        place = {"session_id": self.session_id, "run_id": self.run_id, "sequence": sequence}
        identity = {} if event.event_id else {"event_id": new_event_id(), "at": self._clock.now()}
        return event.model_copy(update=place | identity)

    def take_lease(self, holder: str, epoch: int) -> None:
        """The next append takes it from any holder, in the same transaction."""
        self._lease, self.has_lease = Lease(holder=holder, epoch=epoch, ttl_seconds=LEASE_SECONDS), False

    @property
    def is_due_for_renewal(self) -> bool:
        return time.monotonic() - self._renewed_at >= RENEW_EVERY_SECONDS

    async def renew_lease(self, *, if_due: bool = False, through: Store | None = None) -> None:
        """Raises `IrisLeaseError` if this writer has been displaced."""
        assert self._lease is not None
        if not if_due or self.is_due_for_renewal:
            await (through or self._store).renew_lease(self.session_id, self._lease)
            self._renewed_at = time.monotonic()

    async def append(
        self,
        events: Sequence[Event],
        blobs: Mapping[str, bytes] | None = None,
        runs: tuple[RunRow, ...] = (),
        *,
        releases: bool = False,
    ) -> bool:
        """Returns False if they are stored but the acknowledgement was lost, so others may have followed."""
        held = LeaseAction.RELEASE if releases else LeaseAction.KEEP
        append = Append(
            session_id=self.session_id,
            expected_version=self.version,
            records=tuple(map(encode, events)),
            runs=runs,
            blobs=dict(blobs or {}),
            lease=self._lease,
            lease_action=LeaseAction.TAKE if self._lease and not self.has_lease else held,
        )
        try:
            await self._store.append(append)
            is_acknowledged = True
        except (IrisStoreError, IrisConflictError):
            if not await self._is_stored(events[0]):
                raise
            is_acknowledged = False
        self._committed(len(events))
        return is_acknowledged

    async def write(
        self, event: Event, blobs: Mapping[str, bytes] | None = None, *, releases: bool = False
    ) -> Event:
        await self.append([event := self.stamped(event, self.version + 1)], blobs, releases=releases)
        return event

    async def write_beside(
        self,
        event: Event,
        blobs: Mapping[str, bytes] | None = None,
        *,
        unless: Callable[[Event], bool] = lambda _: False,
    ) -> Event | None:
        """Write after whatever has come since `version`, unless one of those events makes it pointless."""
        while True:
            with suppress(IrisVersionConflictError):
                return await self.write(event, blobs)
            missed = [other async for other in read_events(self._store, self.session_id, self.version)]
            # A conflict with nothing new means that the conversation was deleted.
            if not missed or any(map(unless, missed)):
                return None
            self.version = missed[-1].sequence

    def _committed(self, count: int) -> None:
        self.version += count
        self.has_lease = self._lease is not None

    async def _is_stored(self, event: Event) -> bool:
        with suppress(IrisStoreError):
            records = await self._store.read(self.session_id, after=self.version, limit=1)
            return bool(records) and records[0].id == event.event_id
        return False
