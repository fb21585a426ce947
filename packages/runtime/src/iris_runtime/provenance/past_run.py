"""A run's recorded steps, and the requests that can be rebuilt from them. It costs the run and its window."""

from dataclasses import dataclass, field
from typing import Self, cast

from iris_domain.errors import IrisRunStateError
from iris_domain.journal.codec import decode
from iris_domain.journal.events import (
    ConfigurationApplied,
    Event,
    ModelFailed,
    ModelReplied,
    RunFinished,
    RunStarted,
    StoredConfiguration,
    kind_of,
)
from iris_domain.journal.fold import Conversation
from iris_domain.journal.requests import WHOLE_HISTORY, RequestRecord, rebuild_request
from iris_domain.journal.run_state import RunState
from iris_domain.messages import Message
from iris_domain.model.request import ModelRequest
from iris_domain.ports.store import Store
from iris_domain.provenance.configuration import EffectiveConfiguration
from iris_runtime.journal.archive import read_messages
from iris_runtime.journal.reader import read_events, read_run, require_run, with_content

Step = ModelReplied | ModelFailed

_PAGE_BACKWARDS = 50


@dataclass
class PastRun:
    store: Store
    run: RunState
    events: list[Event]
    """Its own, and those of no run that came meanwhile."""
    history: list[Message] = field(default_factory=list)
    """By their places in the conversation. Only those that its requests carried are filled in."""
    blobs: dict[str, bytes] = field(default_factory=dict)

    @classmethod
    async def load(cls, store: Store, run_id: str) -> Self:
        row, run, events = await require_run(store, run_id), None, []
        async for event in read_events(store, row.session_id, row.after_version):
            if is_own := event.run_id == run_id:
                if isinstance(event, RunStarted):
                    run = RunState.of(event)
                elif run:
                    run.apply(event)
            if is_own or (run and not event.run_id):
                events.append(event)
            if is_own and isinstance(event, RunFinished):
                break
        if run is None:
            await read_run(store, row)
            raise IrisRunStateError(f"Run '{run_id}' has not begun, so it has no steps.")
        past = cls(store, run, events)
        await past._read_history()
        return past

    @property
    def run_id(self) -> str:
        return self.run.run_id

    @property
    def steps(self) -> list[Step]:
        return [event for event in self.events if isinstance(event, Step)]

    async def earlier_fold(self, conversation: Conversation) -> Conversation:
        """Folds all that came before the run began into `conversation`."""
        async for event in read_events(self.store, self.run.started.session_id):
            if event.sequence == self.run.started.sequence:
                break
            conversation.apply(event)
        return conversation

    @property
    def since_its_start(self) -> list[Event]:
        return [event for event in self.events if event.sequence >= self.run.started.sequence]

    async def rebuild(self, record: RequestRecord) -> ModelRequest | None:
        """Renders nothing. `None` if a blob is missing or unreadable."""
        for digest in record.blobs:
            if digest not in self.blobs and (data := await self.store.get_blob(digest)) is not None:
                self.blobs[digest] = data
        try:
            return rebuild_request(record, self.history, self.blobs)
        except (LookupError, ValueError):
            return None

    async def applied_before(self, sequence: int) -> StoredConfiguration | None:
        """It may be an earlier run's."""
        for event in reversed(self.events):
            if isinstance(event, StoredConfiguration) and event.sequence < sequence:
                return event
        session_id = self.run.started.session_id
        for upto in range(self.run.started.sequence - 1, 0, -_PAGE_BACKWARDS):
            after = max(upto - _PAGE_BACKWARDS, 0)
            records = await self.store.read(session_id, after=after, limit=upto - after)
            for at, record in reversed(list(enumerate(records, after + 1))):
                if record.kind == kind_of(StoredConfiguration):
                    return cast(StoredConfiguration, decode(record, session_id, at))
        return None

    async def configuration(self, applied: StoredConfiguration) -> EffectiveConfiguration:
        event = await with_content(self.store, applied)
        assert isinstance(event, ConfigurationApplied)
        return event.configuration

    async def _read_history(self) -> None:
        if not (requests := [step.request for step in self.steps]):
            return
        windows, end = [request.window or WHOLE_HISTORY for request in requests], requests[-1].end
        start = min(end, *(window.start for window in windows))
        pinned = {at for window in windows for at in window.pinned if at < start}
        self.history = cast(list[Message], [None] * start)
        for at in pinned:
            self.history[at : at + 1] = await self._messages(at, at + 1)
        self.history += await self._messages(start, end)

    async def _messages(self, start: int, end: int) -> list[Message]:
        messages = []
        async for index, message in read_messages(self.store, self.run.started.session_id, start):
            if index >= end:
                break
            messages.append(message)
        return messages
