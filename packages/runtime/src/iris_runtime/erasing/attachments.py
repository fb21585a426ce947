"""Uploads that were saved for no conversation. The last of those that attach one takes it along."""

import asyncio
import math
import re
from collections.abc import Iterator, Set
from contextlib import suppress
from typing import cast

from iris_domain.errors import IrisStoreError
from iris_domain.journal.codec import decode
from iris_domain.journal.events import (
    HistoryCopied,
    HistoryImported,
    InputSteered,
    RunQueued,
    RunStarted,
    kind_of,
)
from iris_domain.ports.store import Record, RunQuery
from iris_domain.state_files import ATTACHED_FOLDER
from iris_runtime.agent import Agent
from iris_runtime.erasing.census import census
from iris_runtime.journal.reader import read_records
from iris_runtime.sessions.search import search_sessions

_Input = RunQueued | RunStarted | InputSteered | HistoryCopied | HistoryImported
_INPUTS = set(map(kind_of, _Input.__args__))
_ATTACHED = re.compile(rf"{ATTACHED_FOLDER}([^/\n]+)$", re.MULTILINE)


def attached_uploads(record: Record) -> Iterator[tuple[str, str | None]]:
    """Each path, with the owner if the record names one."""
    if record.kind in _INPUTS and b"Attached file: " in record.data:
        with suppress(IrisStoreError):
            event = cast(_Input, decode(record, "", 0))
            said = event.messages if isinstance(event, HistoryCopied | HistoryImported) else [event.message]
            found = (parts for one in said if one.role == "user" for parts in _ATTACHED.findall(one.text))
            yield from ((folder + name, getattr(event, "owner", None)) for folder, name in found)


class LooseUploads:
    """For one erasure, of the conversations that are `leaving`."""

    def __init__(self, agent: Agent, leaving: Set[str]) -> None:
        self._store, self._uploads, self._leaving = agent.store, agent.uploads(agent.workspace), leaving
        self._beyond_search: set[str] | None = None

    async def erase_unless_shared(self, path: str, owner: str | None) -> None:
        if not await asyncio.to_thread(self._uploads.is_loose, path, owner):
            return
        query = RunQuery(owner=owner, limit=min(len(self._leaving) + 1, 10_000))
        found = await search_sessions(self._store, path.split("/")[-2], query, seconds=math.inf)
        if (
            all(one.session_id in self._leaving for one in found.sessions)
            and path not in await self._others()
        ):
            await asyncio.to_thread(self._uploads.erase_loose, path)

    async def _others(self) -> set[str]:
        """What forks and imports attach. A search doesn't find one that has had no run."""
        if self._beyond_search is None:
            self._beyond_search = {
                path
                async for one in census(self._store)
                if one.last_begun_at is None and one.session_id not in self._leaving
                async for _, record in read_records(self._store, one.session_id)
                for path, _ in attached_uploads(record)
            }
        return self._beyond_search
