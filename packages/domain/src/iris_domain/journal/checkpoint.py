"""The fold as a store's checkpoint. It is a cache: one that can't be trusted is simply not used."""

from functools import cache

from pydantic import TypeAdapter

from iris_domain.journal.fold import Conversation
from iris_domain.ports.store import Checkpoint
from iris_domain.values import digest_of

# Raise it whenever the fold's fields or their meaning change.
FORMAT_VERSION = 3


def to_checkpoint(conversation: Conversation) -> Checkpoint:
    data = _adapter().dump_json(conversation, exclude={"earlier"})
    return Checkpoint(
        journal_version=conversation.version,
        format_version=FORMAT_VERSION,
        data=digest_of(data).encode() + b"\n" + data,
    )


def from_checkpoint(checkpoint: Checkpoint) -> Conversation | None:
    digest, _, data = checkpoint.data.partition(b"\n")
    if checkpoint.format_version != FORMAT_VERSION or digest != digest_of(data).encode():
        return None
    try:
        return _adapter().validate_json(data)
    except ValueError:
        return None


@cache
def _adapter() -> TypeAdapter[Conversation]:
    return TypeAdapter(Conversation)
