"""A store for one conversation that is thrown away."""

from collections.abc import Sequence

from iris_domain.ports.store import Append, Checkpoint, Lease, Record, StorageInfo, Store


class ScratchStore:
    """It may begin with the first `version` records of a real journal, which it only reads.

    It has just what a run uses of the port. Nothing is passed on unseen, so nothing can reach the real one.
    """

    info = StorageInfo(backend="none", source_id="scratch")

    def __init__(self, real: Store | None = None, version: int = 0) -> None:
        self._real, self._version = real, version
        self._records: list[Record] = []
        self._blobs: dict[str, bytes] = {}

    async def append(self, append: Append) -> None:
        self._records += append.records
        self._blobs |= append.blobs

    async def read(self, session_id: str, *, after: int = 0, limit: int | None = None) -> Sequence[Record]:
        end = self._version + len(self._records) if limit is None else after + limit
        earlier: Sequence[Record] = ()
        if self._real and after < self._version:
            earlier = await self._real.read(session_id, after=after, limit=min(end, self._version) - after)
        return [*earlier, *self._records[max(after - self._version, 0) : max(end - self._version, 0)]]

    async def get_blob(self, digest: str) -> bytes | None:
        return (
            await self._real.get_blob(digest)
            if self._real and digest not in self._blobs
            else self._blobs.get(digest)
        )

    async def load_checkpoint(self, session_id: str) -> Checkpoint | None:
        found = await self._real.load_checkpoint(session_id) if self._real and self._version else None
        return found if found and found.journal_version <= self._version else None

    async def save_checkpoint(self, session_id: str, checkpoint: Checkpoint) -> None:
        """Nothing will need it."""

    async def find_run(self, run_id: str) -> None:
        """Each subagent has a scratch store of its own."""

    async def get_lease(self, session_id: str) -> None:
        """It has one writer."""

    async def renew_lease(self, session_id: str, lease: Lease) -> None:
        """It has one writer."""
