"""Uploads that were saved for no conversation. The last of those that attach one takes it along."""

import asyncio
import math
import re
from collections.abc import Iterator, Set
from contextlib import suppress
from typing import cast

from iris_domain.errors import IrisStoreError
from iris_domain.journal.codec import decode
from iris_domain.journal.events import HistoryCopied, InputSteered, RunQueued, RunStarted, kind_of
from iris_domain.ports.store import Record, RunQuery
from iris_runtime.agent import Agent
from iris_runtime.sessions.search import search_sessions

_Input = RunQueued | RunStarted | InputSteered | HistoryCopied
_INPUTS = set(map(kind_of, _Input.__args__))
_ATTACHED = re.compile(r"^Attached file: (\S*/[0-9a-f]{12}/[^/\n]+)$", re.MULTILINE)


def attached_uploads(record: Record) -> Iterator[tuple[str, str | None]]:
    """Each path, with the owner if the record names one."""
    if record.kind in _INPUTS and b"Attached file: " in record.data:
        with suppress(IrisStoreError):
            event = cast(_Input, decode(record, "", 0))
            said = event.messages if isinstance(event, HistoryCopied) else [event.message]
            paths = (path for one in said if one.role == "user" for path in _ATTACHED.findall(one.text))
            yield from ((path, getattr(event, "owner", None)) for path in paths)


async def erase_unless_shared(agent: Agent, path: str, owner: str | None, leaving: Set[str]) -> None:
    uploads, query = agent.uploads(), RunQuery(owner=owner, limit=min(len(leaving) + 1, 10_000))
    if await asyncio.to_thread(uploads.is_loose, path, owner):
        found = await search_sessions(agent.store, path.split("/")[-2], query, seconds=math.inf)
        if all(one.session_id in leaving for one in found.sessions):
            await asyncio.to_thread(uploads.erase_loose, path)
