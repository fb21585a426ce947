"""Erasing in any store: quickly in Iris's own, and through the port alone in the others."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import cast

from iris_domain.errors import IrisConflictError, IrisVersionConflictError
from iris_domain.journal.codec import encode
from iris_domain.journal.maintenance import CycleFinished
from iris_domain.model.reply import Usage
from iris_domain.ports.erasing import Eraser
from iris_domain.ports.store import Append, Lease, LeaseAction, Record, Store
from iris_runtime.agent import Agent
from iris_runtime.ids import new_event_id
from iris_runtime.journal.reader import offered_by, read_records
from iris_runtime.journal.writer import LOCKS_PREFIX
from iris_runtime.runs.activation import has_live_holder

Replacements = Mapping[int, tuple[Record, Record]]
"""By sequence, a record as it was read and as it must be."""

SPARES_PREFIX = f"{LOCKS_PREFIX}rewrite:"
_TURN, _TURN_SECONDS = "rewrite.begun", 60.0


def _eraser_of(store: Store) -> Eraser | None:
    return cast(Eraser | None, offered_by(store, "eraser"))


async def remove_session(store: Store, session_id: str, version: int | None) -> None:
    """Given a version, it leaves a conversation that is at another. Call `finish` after the last."""
    if eraser := _eraser_of(store):
        await eraser.remove_session(session_id, version)
    elif version is None or version == await store.get_version(session_id):
        await store.delete_session(session_id)


async def finish(store: Store) -> None:
    if eraser := _eraser_of(store):
        await eraser.finish()


async def replace_records(agent: Agent, journal: str, replacements: Replacements) -> bool:
    """Of a maintenance journal. False if one has changed since it was read. Call `finish` after it."""
    if eraser := _eraser_of(agent.store):
        return all([await eraser.replace_record(journal, at, *pair) for at, pair in replacements.items()])
    async with _turn_at(agent, journal) as rewrite:
        return rewrite is not None and await rewrite.replace(replacements)


async def finish_rewrite(agent: Agent, journal: str) -> None:
    """Before a maintenance journal is read, since a rewrite that was cut short may have left it empty."""
    if await agent.store.get_version(_spare_of(journal)):
        async with _turn_at(agent, journal):
            pass


def _spare_of(journal: str) -> str:
    return SPARES_PREFIX + journal


@asynccontextmanager
async def _turn_at(agent: Agent, journal: str) -> AsyncIterator["_Rewrite | None"]:
    with agent.holders.new() as holder:
        rewrite = _Rewrite(agent, journal, holder)
        while not await rewrite.take_turn():
            await asyncio.sleep(0.05)
        # One that was cut short is finished in a turn of its own.
        yield None if await rewrite.put_back() else rewrite
        await agent.store.delete_session(_spare_of(journal))


class _Rewrite:
    """The port can only append and delete. So the new records go to a spare journal, and then come back."""

    def __init__(self, agent: Agent, journal: str, holder: str) -> None:
        self._agent, self._store, self._journal, self._spare = agent, agent.store, journal, _spare_of(journal)
        self._lease = Lease(holder=holder, epoch=0, ttl_seconds=_TURN_SECONDS)

    async def take_turn(self) -> bool:
        version = await self._store.get_version(self._spare)
        if not await has_live_holder(self._agent, self._spare):
            with suppress(IrisConflictError):
                await self._take(
                    self._spare, version, Record(id=new_event_id(), kind=_TURN, version=1, data=b"")
                )
                return True
        return False

    async def replace(self, replacements: Replacements) -> bool:
        records = await self._records(self._journal)
        for sequence, (old, new) in replacements.items():
            if records[sequence - 1 : sequence] != [old]:
                return False
            records[sequence - 1] = new
        # It ends a cycle that is at work, whose next commit would be lost.
        writer = self._agent.writer(self._journal, len(records))
        fence = encode(writer.stamped(CycleFinished(usage=Usage()), len(records) + 1))
        try:
            await self._take(self._journal, len(records), fence)
        except IrisVersionConflictError:
            return False
        await self._copy(self._journal, self._spare, [*records, fence], self._lease)
        await self.put_back()
        return True

    async def put_back(self) -> bool:
        records = [record for record in await self._records(self._spare) if record.kind != _TURN]
        while records:
            await self._store.delete_session(self._journal)
            # A cycle has just begun, and found the journal empty.
            with suppress(IrisVersionConflictError):
                await self._copy(self._spare, self._journal, records, None)
                return True
        return False

    async def _records(self, journal: str) -> list[Record]:
        return [record async for _, record in read_records(self._store, journal)]

    async def _take(self, journal: str, version: int, record: Record) -> None:
        await self._store.append(
            Append(
                session_id=journal,
                expected_version=version,
                records=(record,),
                lease=self._lease,
                lease_action=LeaseAction.TAKE,
            )
        )

    async def _copy(self, source: str, target: str, records: Sequence[Record], lease: Lease | None) -> None:
        store = self._store
        blobs = {digest: await store.get_blob(digest) or b"" for digest in await store.list_blobs(source)}
        version = await store.get_version(target) if lease else 0
        await store.append(
            Append(
                session_id=target, expected_version=version, records=tuple(records), blobs=blobs, lease=lease
            )
        )
