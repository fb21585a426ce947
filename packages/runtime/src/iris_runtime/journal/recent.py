"""The folds of the conversations that were last worked on, so that the next run need not fold again."""

from iris_domain.journal.fold import Conversation
from iris_domain.messages import Message
from iris_domain.values import derive_all

MAX_BYTES = 32 * 1024 * 1024
# A shorter one is folded in no time, and most are never gone on with.
_FEWEST_EVENTS = 16
_BYTES_OF_AN_OBJECT = 2000


class RecentConversations:
    """A fold is handed to one user at a time, who checks it against the store."""

    def __init__(self, max_bytes: int = MAX_BYTES) -> None:
        self._kept: dict[str, tuple[Conversation, int]] = {}
        self._room = max_bytes

    def take(self, session_id: str) -> Conversation | None:
        conversation, size = self._kept.pop(session_id, (None, 0))
        self._room += size
        return conversation

    def keep(self, session_id: str, committed: Conversation) -> None:
        self.take(session_id)
        if committed.version >= _FEWEST_EVENTS:
            size = sum(derive_all((*committed.pinned, *committed.messages), _size))
            self._kept[session_id], self._room = (committed, size), self._room - size
            while self._room < 0:
                self.take(next(iter(self._kept)))


def _size(message: Message) -> int:
    """Roughly, with the forms of it that are kept for requests."""
    arguments = sum(len(call.arguments) for call in getattr(message, "tool_calls", ()))
    return _BYTES_OF_AN_OBJECT + 3 * (
        len(message.text) + arguments + sum(len(i.data) for i in message.images)
    )
