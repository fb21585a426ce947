"""The port to where memory is kept. It knows nothing of who may read what."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from iris_domain.memory import MemoryItem, MemoryOverview
from iris_domain.ports.store import StorageInfo


class MemoryStore(Protocol):
    """Any method raises `IrisStoreError` when the storage itself fails."""

    @property
    def info(self) -> StorageInfo:
        """Does no I/O."""
        ...

    async def write(self, items: Sequence[MemoryItem]) -> Sequence[MemoryItem]:
        """Store all or none, and return them with their `position` and `changed`.

        Raises `IrisConflictError` unless each is the next revision of its item, in the same namespace.
        """
        ...

    async def history(self, item_id: str) -> Sequence[MemoryItem]:
        """Each revision, the current one last. Empty for an unknown id."""
        ...

    async def search(
        self, query: str, namespaces: Sequence[str], required_terms: Sequence[str], limit: int
    ) -> Sequence[MemoryItem]:
        """By BM25, the best first, and none that is forgotten. Any text is a query, and none is syntax."""
        ...

    async def latest(
        self, namespace: str, limit: int, *, changed_after: int | None = None
    ) -> Sequence[MemoryItem]:
        """The most recently changed first. Forgotten ones come only with `changed_after`."""
        ...

    async def placed(self, namespace: str, first: int, last: int) -> Sequence[MemoryItem]:
        """The items at these positions and between them, in order, and none that is forgotten."""
        ...

    async def list_namespaces(self) -> Sequence[str]:
        """Those with an item or an overview, in the order of their code points."""
        ...

    async def list_changes(
        self, namespace: str, *, after: int = 0, limit: int = 1000
    ) -> Sequence[MemoryItem]:
        """Every revision of every item whose `changed` is above `after`, in that order."""
        ...

    async def citing(self, session_id: str) -> Sequence[str]:
        """The ids of the items of which any revision cites this conversation."""
        ...

    async def get_overview(self, namespace: str) -> MemoryOverview | None: ...

    async def put_overview(self, overview: MemoryOverview) -> None: ...

    async def aclose(self) -> None: ...


@runtime_checkable
class ErasingMemoryStore(Protocol):
    """What a `MemoryStore` may add. Without it, items can only be forgotten."""

    async def erase(self, namespace: str, item_ids: Sequence[str]) -> None:
        """Remove those of the namespace's items for good, with their histories, and its overview.

        A namespace with no item left is removed too. An unknown id or namespace is no error.
        """
        ...
