"""What is kept across conversations."""

from enum import StrEnum
from typing import Annotated

from pydantic import AwareDatetime, Field

from iris_domain.config.features import MemoryConfig
from iris_domain.config.fields import NOT_BLANK
from iris_domain.values import Frozen, digest_of

ItemText = Annotated[str, Field(max_length=2000), NOT_BLANK]
Category = Annotated[str, Field(max_length=40), NOT_BLANK]
DEFAULT_CATEGORY = "fact"


class MemoryOrigin(StrEnum):
    PERSON = "person"
    AGENT = "agent"
    GENERATED = "generated"


class Citation(Frozen):
    session_id: str
    run_id: str
    ref: str | None = None
    """The message, as `context_read` names it. `None` for the run's own call of a memory tool."""
    owner_digest: str | None = None
    """Tells whose it is, to an erasure that comes after the conversation has gone."""


def owner_digest(owner: str | None) -> str | None:
    return owner and digest_of(owner.encode())[:24]


class MemoryItem(Frozen):
    """One revision of an item. Its history is the earlier ones."""

    item_id: str
    namespace: str
    text: ItemText
    category: Category = DEFAULT_CATEGORY
    origin: MemoryOrigin
    """Who wrote this revision."""
    citations: tuple[Citation, ...] = ()
    reason: str = ""
    forgotten: bool = False
    revision: int = 1
    change_id: str
    """Names what made this revision, so that it can be told whether it has been applied."""
    at: AwareDatetime
    position: int = 0
    """Given by the store: the item's place in its namespace, from 1. It never changes."""
    changed: int = 0
    """Given by the store: the namespace's revision, which each change to an item raises by one."""


class MemoryOverview(Frozen):
    namespace: str
    text: str
    revision: int
    """That of the namespace which it was written from."""


def readable_namespaces(config: MemoryConfig, of_the_run: str | None) -> tuple[str, ...]:
    """The one that is written to comes first."""
    if not config.enabled:
        return ()
    return tuple(dict.fromkeys((of_the_run or config.write_namespace, *config.read_namespaces)))
