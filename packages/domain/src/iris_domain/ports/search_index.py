"""What a built-in store offers beyond its port, so that conversations are found quickly."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol


class SearchEntry(NamedTuple):
    """A disposable digest of one conversation, up to `version`. It is erased with it."""

    session_id: str
    version: int = 0
    last_record_id: str = ""
    owner: str | None = None
    is_subagents: bool = False
    opening: str = ""
    """The title that its first input gives it."""
    title: str = ""
    """The one that a person gave it."""
    words: str = ""
    title_words: str = ""
    """Each word once, and each after a space."""


class SearchIndex(Protocol):
    async def get(self, session_id: str) -> SearchEntry | None: ...

    async def behind(self, limit: int) -> Sequence[SearchEntry]:
        """Those whose journal has more, the newest first. One that was never saved is at version 0."""
        ...

    async def save(self, entries: Sequence[SearchEntry]) -> None:
        """One whose last record is no longer in its journal is dropped."""
        ...

    async def find(self, beginnings: Sequence[str], owner: str | None, limit: int) -> Sequence[str]:
        """The conversations that have a word for each, by their latest run. None is a subagent's."""
        ...
