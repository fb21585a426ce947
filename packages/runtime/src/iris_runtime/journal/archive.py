"""The original messages, whatever requests now carry of them."""

from collections.abc import AsyncIterator
from typing import cast

from iris_domain.journal.base import EVENT_TYPES, MessageEvent
from iris_domain.journal.codec import decode
from iris_domain.journal.events import HistoryCopied, HistoryImported, ModelReplied, ToolFeedback, kind_of
from iris_domain.journal.fold import with_feedback
from iris_domain.messages import Message, ToolMessage
from iris_domain.ports.store import Store
from iris_runtime.journal.reader import read_records

_WITH_A_MESSAGE = {kind for kind, event in EVENT_TYPES.items() if issubclass(event, MessageEvent)}
_DECODED = _WITH_A_MESSAGE | {kind_of(HistoryCopied), kind_of(HistoryImported), kind_of(ToolFeedback)}
_PROBE_RECORDS = 16


async def read_messages(store: Store, session_id: str, start: int = 0) -> AsyncIterator[tuple[int, Message]]:
    """Each with its index. Of those before `start`, only a few are read."""
    after, count = await _place_before(store, session_id, start)
    # Results are held back until their group ends, since feedback may still join them.
    held: list[tuple[int, Message]] = []
    async for sequence, record in read_records(store, session_id, after):
        if record.kind in _WITH_A_MESSAGE and count < start:
            count += 1
        elif record.kind in _DECODED:
            event = decode(record, session_id, sequence)
            if isinstance(event, HistoryCopied | HistoryImported):
                held, count = list(enumerate(event.messages))[start:], len(event.messages)
            elif isinstance(event, ToolFeedback):
                held = [(index, with_feedback(message, event)) for index, message in held]
            elif isinstance(event, MessageEvent):
                held.append((count, event.message))
                count += 1
                while held and not isinstance(event.message, ToolMessage):
                    yield held.pop(0)
    for entry in held:
        yield entry


async def _place_before(store: Store, session_id: str, index: int) -> tuple[int, int]:
    """A version of the journal not far before that message, and how many messages it had then.

    A reply records how many came before it, so replies can be searched by halves.
    """
    low = count = 0
    high = await store.get_version(session_id) if index > _PROBE_RECORDS else 0
    while high - low > 2 * _PROBE_RECORDS:
        middle = (low + high) // 2
        found = await _first_reply(store, session_id, middle, high)
        if found and found.request.end <= index:
            low, count = found.sequence - 1, found.request.end
        else:
            high = middle
    return low, count


async def _first_reply(store: Store, session_id: str, after: int, upto: int) -> ModelReplied | None:
    for version in range(after, upto, _PROBE_RECORDS):
        records = await store.read(session_id, after=version, limit=min(_PROBE_RECORDS, upto - version))
        for sequence, record in enumerate(records, version + 1):
            if record.kind == kind_of(ModelReplied):
                return cast(ModelReplied, decode(record, session_id, sequence))
    return None
