"""Which conversations can be copied, and in what order."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence

from iris_domain.errors import IrisConflictError, IrisNotFoundError
from iris_domain.journal.codec import decode
from iris_domain.journal.events import SubagentStarted, kind_of
from iris_domain.ports.store import Lease, RunQuery, RunRow, Store
from iris_domain.runs import RunPhase
from iris_runtime.copying.reports import CopyTally, Skipped, SkipReason
from iris_runtime.copying.transfer import PAGE_RECORDS, Transfer
from iris_runtime.journal.opening import UNFINISHED_COPY
from iris_runtime.journal.reader import read_records, read_rows, read_session_ids
from iris_runtime.journal.writer import LOCKS_PREFIX
from iris_runtime.sessions.chats import CHATS

_PAGE_ROWS = 1000


class JournalCopy:
    """It keeps a few numbers for each conversation, and only a page of any one's contents."""

    def __init__(self, source: Store, target: Store, is_gone: Callable[[str], bool]) -> None:
        self._source, self._target, self._is_gone = source, target, is_gone
        self._transfers: dict[str, Transfer] = {}
        self._unchanged: set[str] = set()
        self._skipped: dict[str, Skipped] = {}

    async def run(self, session_ids: Sequence[str] | None) -> CopyTally:
        async for session_id in self._all() if session_ids is None else self._families(session_ids):
            await self._plan(session_id)
        if self._transfers:
            async for row in self._oldest_first():
                if transfer := self._transfers.get(row.session_id):
                    await self._attempt(transfer, transfer.place(row))
        # Children first. A parent that found its child missing would start it again.
        for transfer in sorted(self._transfers.values(), key=lambda transfer: bool(transfer.children)):
            if transfer.done < transfer.end and not self._skip_with(transfer.session_id, transfer.children):
                await self._attempt(transfer, transfer.finish())
        return CopyTally(
            copied=len(self._transfers), unchanged=len(self._unchanged), skipped=tuple(self._skipped.values())
        )

    async def _all(self) -> AsyncIterator[str]:
        async for session_id in read_session_ids(self._source):
            if not session_id.startswith(LOCKS_PREFIX) and session_id != CHATS:
                yield session_id

    async def _families(self, session_ids: Sequence[str]) -> AsyncIterator[str]:
        for session_id in session_ids:
            if not await self._source.get_version(session_id):
                where = self._source.info.path or "the source"
                raise IrisNotFoundError(f"There is no conversation '{session_id}' in {where}.")
            for member in (session_id, *await self._children(session_id)):
                yield member

    async def _plan(self, session_id: str) -> None:
        if any(session_id in seen for seen in (self._transfers, self._unchanged, self._skipped)):
            return
        end, done = [await store.get_version(session_id) for store in (self._source, self._target)]
        held = await self._live_lease(self._target, session_id)
        if await self._live_lease(self._source, session_id):
            self._skip(session_id, SkipReason.BUSY, "A run is at work in it, or it is half of a copy.")
        elif not await self._begin_alike(session_id, min(end, done)):
            self._skip(session_id, SkipReason.DIVERGED, "The target has another history for it.")
        elif done >= end:
            self._unchanged.update([session_id] if end else [])
        elif held not in (None, UNFINISHED_COPY):
            self._skip(session_id, SkipReason.BUSY, "A run is at work in the target's copy.")
        else:
            await self._plan_transfer(session_id, done, end, is_held=held is not None)

    async def _plan_transfer(self, session_id: str, done: int, end: int, *, is_held: bool) -> None:
        last_run_id, goes_on = None, False
        async for row in read_rows(self._source, RunQuery(session_id=session_id, limit=_PAGE_ROWS)):
            last_run_id, goes_on = last_run_id or row.run_id, goes_on or row.phase != RunPhase.TERMINAL
            if row.phase == RunPhase.QUEUED:
                message = f"Run '{row.run_id}' is queued, and would go on in both. Finish or cancel it."
                self._skip(session_id, SkipReason.BUSY, message)
                return
            if (there := await self._target.find_run(row.run_id)) and there.session_id != session_id:
                message = f"The target has a run '{row.run_id}' in conversation '{there.session_id}'."
                self._skip(session_id, SkipReason.DIVERGED, message)
                return
        for child in (children := await self._children(session_id) if goes_on else ()):
            await self._plan(child)
        if not self._skip_with(session_id, children):
            self._transfers[session_id] = Transfer(
                self._source, self._target, session_id, done, end, is_held, last_run_id, children
            )

    async def _live_lease(self, store: Store, session_id: str) -> Lease | None:
        status = await store.get_lease(session_id)
        return (
            status.lease if status and not status.expired and not self._is_gone(status.lease.holder) else None
        )

    async def _begin_alike(self, session_id: str, length: int) -> bool:
        for after in range(0, length, PAGE_RECORDS):
            ours, theirs = [
                list(await store.read(session_id, after=after, limit=min(PAGE_RECORDS, length - after)))
                for store in (self._source, self._target)
            ]
            if ours != theirs:
                return False
        return True

    async def _children(self, session_id: str) -> list[str]:
        notes = [
            decode(record, session_id, sequence)
            async for sequence, record in read_records(self._source, session_id)
            if record.kind == kind_of(SubagentStarted)
        ]
        return [note.child_session_id for note in notes if isinstance(note, SubagentStarted)]

    async def _oldest_first(self) -> AsyncIterator[RunRow]:
        """A store lists the newest first, so where each page begins is noted on the way down."""
        newest = page = await self._source.list_runs(RunQuery(limit=_PAGE_ROWS))
        queries = []
        while len(page) == _PAGE_ROWS:
            queries.append(RunQuery(before=page[-1].run_id, limit=_PAGE_ROWS))
            page = await self._source.list_runs(queries[-1])
        for query in (*reversed(queries), None):
            for row in reversed(await self._source.list_runs(query) if query else newest):
                yield row

    async def _attempt(self, transfer: Transfer, step: Awaitable[None]) -> None:
        try:
            await step
        except IrisConflictError as error:
            self._skip(transfer.session_id, SkipReason.BUSY, str(error))

    def _skip_with(self, session_id: str, children: Sequence[str]) -> bool:
        child = next((self._skipped[child] for child in children if child in self._skipped), None)
        if child:
            self._skip(session_id, child.reason, f"Its subagent's conversation '{child.id}' was skipped.")
        return child is not None

    def _skip(self, session_id: str, reason: SkipReason, message: str) -> None:
        self._transfers.pop(session_id, None)
        self._skipped[session_id] = Skipped(id=session_id, reason=reason, message=message)
