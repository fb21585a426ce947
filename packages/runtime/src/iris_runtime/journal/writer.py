"""One writer's view of a conversation."""

from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Self, TypeVar

from iris_domain.errors import IrisConflictError, IrisLeaseError, IrisStoreError, IrisVersionConflictError
from iris_domain.journal.base import Decision, Outcome
from iris_domain.journal.codec import encode
from iris_domain.journal.events import ActivationStarted, Event
from iris_domain.journal.fold import Conversation
from iris_domain.journal.run_state import RunState
from iris_domain.ports.clock import Clock
from iris_domain.ports.store import Append, Lease, LeaseAction, RunRow, Store
from iris_domain.runs import RunPhase
from iris_domain.values import json_bytes, replaced
from iris_runtime.copying.unfinished import is_half_copied
from iris_runtime.ids import new_event_id
from iris_runtime.journal.opening import open_conversation
from iris_runtime.journal.reader import read_events

SomeEvent = TypeVar("SomeEvent", bound=Event)

# After a longer pause the process may have been frozen, and displaced meanwhile.
_TRUST_LEASE_FOR = timedelta(seconds=1)


class Journal:
    """Events are staged, which folds them at once, and then committed together.

    Nothing with an effect may start while an event that allows it is only staged.
    """

    def __init__(
        self,
        store: Store,
        clock: Clock,
        session_id: str,
        run_id: str,
        conversation: Conversation,
        publish: Callable[[Event], None],
    ) -> None:
        self.session_id, self.run_id, self.conversation = session_id, run_id, conversation
        self.lease: Lease | None = None
        self.is_displaced = False
        self.streamed: list[str] = []
        """The text so far of a reply that is not whole. It is stored only if the run ends without it."""
        self.version = conversation.version
        self._store, self._clock, self.publish = store, clock, publish
        self._staged: list[Outcome | Decision] = []
        self._blobs: dict[str, bytes] = {}
        self._stored_blobs: set[str] = set()
        self._lease_action = LeaseAction.KEEP
        self._indexed_phase: RunPhase | None = None
        self._unacknowledged = False
        self._lease_seen_at = clock.now()

    @classmethod
    async def open(
        cls, store: Store, clock: Clock, session_id: str, run_id: str, publish: Callable[[Event], None]
    ) -> Self:
        conversation = await open_conversation(store, session_id)
        if conversation.version and await is_half_copied(store, session_id):
            raise IrisConflictError(
                f"Conversation '{session_id}' is only half copied. Copy it again, or delete it."
            )
        return cls(store, clock, session_id, run_id, conversation, publish)

    @property
    def run(self) -> RunState:
        """Don't keep it across a commit: a conflict folds the state anew."""
        assert self.conversation.run is not None
        return self.conversation.run

    @property
    def activated(self) -> bool:
        """Whether this writer's activation is committed."""
        return self.lease is not None and self._lease_action is LeaseAction.KEEP

    def stage(self, event: Outcome | Decision, blobs: Mapping[str, bytes] | None = None) -> None:
        event = stamped(event, self._clock, self.session_id, self.run_id, self.conversation.version + 1)
        self.conversation.apply(event)
        self._staged.append(event)
        if blobs:
            self._blobs.update((key, data) for key, data in blobs.items() if key not in self._stored_blobs)

    def stage_activation(self, event: ActivationStarted, holder: str, ttl_seconds: float) -> None:
        """The next commit takes the lease, in the same transaction as this event."""
        self.stage(event)
        self.lease = Lease(holder=holder, epoch=self.conversation.version, ttl_seconds=ttl_seconds)
        self._lease_action = LeaseAction.TAKE

    async def commit(self) -> bool:
        """Make what is staged durable.

        Returns False if someone else wrote first. Their events are then folded in, the staged
        outcomes are committed, and the staged decisions are dropped, to be made again.
        Raises `IrisLeaseError` if this writer has been displaced.
        """
        decisions_stand = await self.catch_up() if self._unacknowledged else True
        while self._staged:
            self._unacknowledged, self._lease_seen_at = True, self._clock.now()
            try:
                await self._store.append(self._append())
            except IrisVersionConflictError:
                expected = self.version
                decisions_stand &= await self.catch_up()
                if self.version == expected:
                    # Nothing is new, so the conversation has been deleted.
                    self._staged.clear()
                    return False
            except (IrisStoreError, IrisLeaseError):
                # The append may be stored, with only its acknowledgement lost.
                if not await self._stored(self._staged[0]):
                    raise
                decisions_stand &= await self.catch_up()
            else:
                self._acknowledge(len(self._staged))
        if (
            self.activated
            and self.run.phase is RunPhase.ACTIVE
            and self._clock.now() - self._lease_seen_at > _TRUST_LEASE_FOR
        ):
            await self.renew_lease()
        return decisions_stand

    async def renew_lease(self) -> None:
        assert self.lease is not None
        asked_at = self._clock.now()
        await self._store.renew_lease(self.session_id, self.lease)
        self._lease_seen_at = asked_at

    async def catch_up(self) -> bool:
        """Fold what the store has beyond this view. Returns whether the staged decisions still stand."""
        missed = [event async for event in read_events(self._store, self.session_id, self.version)]
        staged_ids = {event.event_id for event in self._staged}
        own = sum(event.event_id in staged_ids for event in missed)
        if own:
            self._acknowledge(own)
        self._unacknowledged = False
        if len(missed) == own:
            return True
        if self.activated and any(isinstance(event, ActivationStarted) for event in missed[own:]):
            if self._staged or self.run.phase is RunPhase.ACTIVE:
                raise IrisLeaseError(f"Someone else has taken over conversation '{self.session_id}'.")
            # This writer had finished. What came after it is not its story.
            return True
        self.conversation = await open_conversation(self._store, self.session_id)
        undecided, self._staged, self.version = self._staged, [], self.conversation.version
        for event in undecided:
            if isinstance(event, Outcome):
                self.stage(event)
        return len(self._staged) == len(undecided)

    async def _stored(self, event: Event) -> bool:
        try:
            records = await self._store.read(self.session_id, after=self.version, limit=1)
        except IrisStoreError:
            return False
        return bool(records) and records[0].id == event.event_id

    def _append(self) -> Append:
        run = self.run
        releases = self._lease_action is LeaseAction.KEEP and run.phase is not RunPhase.ACTIVE
        return Append(
            session_id=self.session_id,
            expected_version=self.version,
            records=tuple(map(encode, self._staged)),
            runs=(index_row(run),) if run.phase is not self._indexed_phase else (),
            blobs=self._blobs,
            lease=self.lease,
            lease_action=LeaseAction.RELEASE if releases else self._lease_action,
        )

    def _acknowledge(self, count: int) -> None:
        events, self._staged = self._staged[:count], self._staged[count:]
        self.version += count
        self._unacknowledged, self._lease_action = False, LeaseAction.KEEP
        if not self._staged:
            self._stored_blobs.update(self._blobs)
            self._blobs, self._indexed_phase = {}, self.run.phase
        for event in events:
            self.publish(event)


def stamped(event: SomeEvent, clock: Clock, session_id: str, run_id: str, sequence: int) -> SomeEvent:
    """An event that is staged again keeps its id and its time."""
    event_id, at = (event.event_id, event.at) if event.event_id else (new_event_id(), clock.now())
    return replaced(event, session_id=session_id, run_id=run_id, sequence=sequence, event_id=event_id, at=at)


def index_row(run: RunState) -> RunRow:
    first = run.started.queued or run.started
    return RunRow(
        run_id=run.run_id,
        session_id=run.started.session_id,
        phase=run.phase,
        created_at=first.at,
        after_version=first.sequence - 1,
        summary=json_bytes(run.summary()),
    )
