"""A run's view of its conversation's journal."""

import asyncio
from collections.abc import Mapping
from datetime import timedelta
from typing import Self

from iris_domain.errors import IrisConflictError, IrisLeaseError, IrisVersionConflictError
from iris_domain.journal.base import Decision, Outcome
from iris_domain.journal.events import ActivationStarted, Event, RunQueued
from iris_domain.journal.fold import Conversation
from iris_domain.journal.run_state import RunState
from iris_domain.ports.clock import Clock
from iris_domain.ports.store import RunRow, Store
from iris_domain.runs import RunPhase, RunResult
from iris_domain.tools import ToolCatalog
from iris_domain.values import json_bytes
from iris_runtime.journal.opening import is_half_copied, open_conversation
from iris_runtime.journal.reader import read_events
from iris_runtime.journal.writer import Publish, Writer
from iris_runtime.model.output import OutputRule

# After a longer pause the process may have been frozen, and displaced meanwhile.
_TRUST_LEASE_FOR = timedelta(seconds=1)


class Journal(Writer):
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
        publish: Publish,
    ) -> None:
        super().__init__(store, clock, session_id, conversation.version, run_id)
        self.conversation, self.publish = conversation, publish
        self.is_displaced = False
        self.streamed: list[str] = []
        """The text so far of a reply that is not whole. It is stored only if the run ends without it."""
        self.deps: object = None
        self.output: OutputRule | None = None
        """These two are the host's, for this activation, and are never stored."""
        self.catalog: ToolCatalog | None = None
        """The tools as this activation last recorded them."""
        self.asking = asyncio.Lock()
        """Held by the one call of a batch that is writing, for a server's question."""
        self._staged: list[Outcome | Decision] = []
        self._blobs: dict[str, bytes] = {}
        self._stored_blobs: set[str] = set()
        self._indexed_phase: RunPhase | None = None
        self._unacknowledged = False
        self._lease_seen_at = clock.now()

    @classmethod
    async def open(
        cls,
        store: Store,
        clock: Clock,
        session_id: str,
        run_id: str,
        publish: Publish,
        kept: Conversation | None = None,
    ) -> Self:
        conversation = await open_conversation(store, session_id, kept)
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
    def is_committed(self) -> bool:
        return self.version == self.conversation.version

    def stage(self, event: Outcome | Decision, blobs: Mapping[str, bytes] | None = None) -> None:
        event = self.stamped(event, self.conversation.version + 1)
        self.conversation.apply(event)
        self._staged.append(event)
        if blobs:
            self._blobs.update((key, data) for key, data in blobs.items() if key not in self._stored_blobs)

    def stage_activation(self, event: ActivationStarted, holder: str) -> None:
        """The next commit takes the lease, in the same transaction as this event."""
        self.stage(event)
        self.take_lease(holder, self.conversation.version)

    async def commit(self) -> bool:
        """Make what is staged durable.

        Returns False if someone else wrote first. Their events are then folded in, the staged
        outcomes are committed, and the staged decisions are dropped, to be made again.
        Raises `IrisLeaseError` if this writer has been displaced.
        """
        decisions_stand = await self.catch_up() if self._unacknowledged else True
        while self._staged:
            self._unacknowledged, self._lease_seen_at = True, self._clock.now()
            run = self.run
            rows = (index_row(run),) if run.phase is not self._indexed_phase else ()
            try:
                if not await self.append(
                    self._staged, self._blobs, rows, releases=run.phase is not RunPhase.ACTIVE
                ):
                    decisions_stand &= await self.catch_up()
            except IrisVersionConflictError:
                expected = self.version
                decisions_stand &= await self.catch_up()
                if self.version == expected:
                    # Nothing is new, so the conversation has been deleted.
                    self._staged.clear()
                    return False
        if (
            self.has_lease
            and self.run.phase is RunPhase.ACTIVE
            and self._clock.now() - self._lease_seen_at > _TRUST_LEASE_FOR
        ):
            asked_at = self._clock.now()
            await self.renew_lease()
            self._lease_seen_at = asked_at
        return decisions_stand

    async def append_unheld(
        self, run: RunState | None, event: Event, blobs: Mapping[str, bytes] | None = None
    ) -> RunResult | None:
        """Change a run that nobody holds, or make one. `None` if the journal has moved on."""
        event = self.stamped(event, self.version + 1)
        run = RunState.of(event) if isinstance(event, RunQueued) else run
        assert run is not None
        run.apply(event)
        try:
            await Writer(self._store, self._clock, self.session_id, self.version).append(
                [event], blobs, (index_row(run),)
            )
        except IrisVersionConflictError:
            return None
        self.publish(event)
        return run.result()

    async def catch_up(self) -> bool:
        """Fold what the store has beyond this view. Returns whether the staged decisions still stand."""
        missed = [event async for event in read_events(self._store, self.session_id, self.version)]
        staged_ids = {event.event_id for event in self._staged}
        own = sum(event.event_id in staged_ids for event in missed)
        if own:
            self._committed(own)
        self._unacknowledged = False
        if len(missed) == own:
            return True
        if self.has_lease and any(isinstance(event, ActivationStarted) for event in missed[own:]):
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

    def _committed(self, count: int) -> None:
        events, self._staged = self._staged[:count], self._staged[count:]
        super()._committed(count)
        self._unacknowledged = False
        if not self._staged:
            self._stored_blobs.update(self._blobs)
            self._blobs, self._indexed_phase = {}, self.run.phase
        for event in events:
            self.publish(event)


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
