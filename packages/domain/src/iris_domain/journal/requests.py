"""What each step's request was made from. Its size doesn't grow with the history."""

from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import TypeVar
from zlib import crc32

from iris_domain.journal.window import Window, without_reasoning
from iris_domain.messages import Message, UserMessage, text_content
from iris_domain.model.request import ModelRequest, RequestHead, message_digest
from iris_domain.values import Frozen, derive_all

T = TypeVar("T")

WHOLE_HISTORY = Window()
CONTRIBUTION = "contribution:"


class Insertion(Frozen):
    """Generated text that one request carried as a user message, outside the history."""

    source: str
    position: int
    """The index of the stored message that it stood before."""
    blob: str


class RequestRecord(Frozen):
    head: str
    """The blob that holds the `RequestHead`."""
    window: Window | None = None
    """`None` until something is trimmed."""
    end: int
    """The request carried the stored messages up to this index."""
    insertions: tuple[Insertion, ...] = ()
    dropped: tuple[str, ...] | None = None
    """The keys of the contributions that were left out."""
    estimate: int
    """Its tokens, before any correction by what the provider had reported."""
    tokens: int | None = None
    """After that correction, if there was one."""
    budget: int
    digest: str
    checksum: int | None = None
    """From `with_valid_reasoning`, for a model that needs that."""

    @property
    def passing_messages(self) -> int:
        return sum(insertion.source.startswith(CONTRIBUTION) for insertion in self.insertions)

    @property
    def blobs(self) -> list[str]:
        return [self.head, *(insertion.blob for insertion in self.insertions)]


def interleave(
    window: Window, pinned: Sequence[T], shown: Sequence[T], inserted: Iterable[tuple[int, T]]
) -> list[T]:
    """A request's messages. Sending and rebuilding both go through here, so they can't disagree."""
    messages: list[T] = []
    done = 0
    for position, message in sorted([*inserted, *zip(window.pinned, pinned, strict=True)], key=itemgetter(0)):
        upto = max(done, position - window.start)
        messages += [*shown[done:upto], message]
        done = upto
    messages += shown[done:]
    return messages


def with_valid_reasoning(head: str, messages: Sequence[Message]) -> tuple[list[Message], int]:
    """Without each piece whose request began otherwise than this one. With the checksum of the whole."""
    kept, checksum = list(messages), crc32(head.encode())
    for at, (digest, bound_to) in enumerate(derive_all(messages, _digest_and_binding)):
        if bound_to is None or bound_to == checksum:
            checksum = crc32(digest, checksum)
        else:
            kept[at] = messages[at].derived(without_reasoning)
            checksum = crc32(kept[at].derived(message_digest), checksum)
    return kept, checksum


def _digest_and_binding(message: Message) -> tuple[bytes, int | None]:
    state = message.provider_state if message.role == "assistant" else None
    return message.derived(message_digest), state.bound_to if state else None


def rebuild_request(
    record: RequestRecord, history: Sequence[Message], blobs: Mapping[str, bytes]
) -> ModelRequest:
    inserted = [
        (insertion.position, UserMessage(content=text_content(blobs[insertion.blob].decode())))
        for insertion in record.insertions
    ]
    head, window = RequestHead.model_validate_json(blobs[record.head]), record.window or WHOLE_HISTORY
    pinned, shown = [history[at] for at in window.pinned], window.show(history[window.start : record.end])
    messages = interleave(window, pinned, shown, inserted)
    if record.checksum is not None:
        messages, _ = with_valid_reasoning(record.head, messages)
    return head.with_messages(messages, record.passing_messages)
