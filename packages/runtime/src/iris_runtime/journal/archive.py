"""The original messages, whatever requests now carry of them."""

from collections.abc import AsyncIterator

from iris_domain.journal.base import EVENT_TYPES, MessageEvent
from iris_domain.journal.codec import decode
from iris_domain.journal.events import HistoryCopied, HistoryImported, ToolFeedback, kind_of
from iris_domain.journal.fold import with_feedback
from iris_domain.messages import Message, ToolMessage
from iris_domain.ports.store import Store
from iris_runtime.journal.reader import read_records

_WITH_A_MESSAGE = {kind for kind, event in EVENT_TYPES.items() if issubclass(event, MessageEvent)}
_DECODED = _WITH_A_MESSAGE | {kind_of(HistoryCopied), kind_of(HistoryImported), kind_of(ToolFeedback)}


async def read_messages(store: Store, session_id: str, start: int = 0) -> AsyncIterator[tuple[int, Message]]:
    """Each with its index. Those before `start` are counted, and not decoded."""
    count = 0
    # Results are held back until their group ends, since feedback may still join them.
    held: list[tuple[int, Message]] = []
    async for sequence, record in read_records(store, session_id):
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
