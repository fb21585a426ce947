"""Opening a conversation at the cost of its window, and not of its age."""

from contextlib import suppress

from iris_domain.errors import IrisStoreError
from iris_domain.journal.checkpoint import from_checkpoint, to_checkpoint
from iris_domain.journal.fold import Conversation
from iris_domain.messages import Message
from iris_domain.ports.store import Lease, Store
from iris_domain.values import derive_all
from iris_runtime.journal.reader import read_events, with_images


async def open_conversation(store: Store, session_id: str, kept: Conversation | None = None) -> Conversation:
    """`kept` is an earlier fold of it, with its images, that nobody else uses."""
    if kept is None or not await is_fold_of(store, session_id, kept):
        kept = None
    conversation = kept or await _from_checkpoint(store, session_id) or Conversation()
    async for event in read_events(store, session_id, conversation.version):
        conversation.apply(event)
        kept = None
    for messages in () if kept else (conversation.pinned, conversation.messages):
        for at, lacks in enumerate(derive_all(messages, _lacks_images)):
            if lacks:
                messages[at] = await with_images(store, messages[at])
    return conversation


def _lacks_images(message: Message) -> bool:
    return not all(image.data for image in message.images)


async def save_checkpoint(store: Store, session_id: str, committed: Conversation) -> None:
    # Without it, the next opening is only slower.
    with suppress(IrisStoreError):
        await store.save_checkpoint(session_id, to_checkpoint(committed))


async def _from_checkpoint(store: Store, session_id: str) -> Conversation | None:
    checkpoint = await store.load_checkpoint(session_id)
    if conversation := checkpoint and from_checkpoint(checkpoint):
        # It may be of an earlier conversation with this name, or of a journal since restored from a backup.
        return conversation if await is_fold_of(store, session_id, conversation) else None
    return None


async def is_fold_of(store: Store, session_id: str, conversation: Conversation) -> bool:
    records = await store.read(session_id, after=conversation.version - 1, limit=1)
    return bool(records) and records[0].id == conversation.last_event_id


# A copy holds this lease on its target until the last record is there, even if it is interrupted.
UNFINISHED_COPY = Lease(holder="iris copy", epoch=0, ttl_seconds=100 * 365 * 86_400)


async def is_half_copied(store: Store, session_id: str) -> bool:
    """Nobody may run it: calls whose results have yet to be copied would look undone, and be repeated."""
    status = await store.get_lease(session_id)
    return status is not None and status.lease == UNFINISHED_COPY
