"""One conversation on its way to another store."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from iris_domain.errors import IrisConflictError
from iris_domain.ports.store import Append, LeaseAction, RunQuery, RunRow, Store
from iris_runtime.journal.opening import UNFINISHED_COPY
from iris_runtime.journal.reader import read_rows

PAGE_RECORDS = 200
_BLOB_BYTES_AT_ONCE = 8 * 2**20


@dataclass(slots=True)
class Transfer:
    """Its methods raise `IrisConflictError` if someone else writes to either side."""

    source: Store
    target: Store
    session_id: str
    done: int
    end: int
    is_held: bool
    last_run_id: str | None
    children: Sequence[str]
    """Subagents' conversations that a run of this one may enter again."""
    _blobs: list[str] | None = None

    async def place(self, row: RunRow) -> None:
        """Store a run's row with its first record, which keeps the order of runs across conversations."""
        if not self.done <= row.after_version < self.end:
            return
        if row.run_id == self.last_run_id and not self.children:
            await self.finish()
        elif row.after_version + 1 < self.end:
            await self._advance(row.after_version + 1, [row])

    async def finish(self) -> None:
        query = RunQuery(session_id=self.session_id, limit=1000)
        there = {row async for row in read_rows(self.target, query)}
        rows = [row async for row in read_rows(self.source, query) if row not in there]
        checkpoint = await self.source.load_checkpoint(self.session_id)
        # Or those rows could be ahead of the records.
        if await self.source.get_version(self.session_id) != self.end:
            raise self._changed()
        await self._advance(self.end, rows[::-1])
        if checkpoint:
            await self.target.save_checkpoint(self.session_id, checkpoint)

    async def _advance(self, version: int, rows: Sequence[RunRow]) -> None:
        while self.done < version:
            blobs, count = await self._next_blobs(min(version - self.done, PAGE_RECORDS))
            records = await self.source.read(self.session_id, after=self.done, limit=count)
            if len(records) < count:
                raise self._changed()
            is_last = self.done + count == self.end
            await self.target.append(
                Append(
                    session_id=self.session_id,
                    expected_version=self.done,
                    records=tuple(records),
                    runs=tuple(rows) if self.done + count == version else (),
                    blobs=blobs,
                    lease=UNFINISHED_COPY if self.is_held or not is_last else None,
                    lease_action=LeaseAction.RELEASE if is_last else LeaseAction.TAKE,
                )
            )
            self.done, self.is_held = self.done + count, not is_last

    async def _next_blobs(self, most_records: int) -> tuple[dict[str, bytes], int]:
        """And how many records go with them. An append needs one, so they are eked out while blobs remain."""
        if self._blobs is None:
            there = set(await self.target.list_blobs(self.session_id))
            self._blobs = [key for key in await self.source.list_blobs(self.session_id) if key not in there]
        blobs, size, share = dict[str, bytes](), 0, ceil(len(self._blobs) / (self.end - self.done))
        while self._blobs and (size < _BLOB_BYTES_AT_ONCE or len(blobs) < share):
            if (data := await self.source.get_blob(digest := self._blobs.pop())) is None:
                raise self._changed()
            blobs[digest], size = data, size + len(data)
        return blobs, 1 if self._blobs else most_records

    def _changed(self) -> IrisConflictError:
        return IrisConflictError("It changed while it was being copied.")
