"""Finding conversations by their words."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress

from iris_domain.errors import IrisInputError, IrisStoreError
from iris_domain.ports.search_index import SearchEntry, SearchIndex
from iris_domain.ports.store import RunQuery, Store
from iris_domain.runs import SessionSearch, SessionSummary
from iris_domain.words import words_of
from iris_runtime.sessions.listing import find_session, latest_runs
from iris_runtime.sessions.titles import caught_up, index_of

MAX_TEXT_CHARS = 200
SECONDS = 3.0
_BATCH = 200


async def search_sessions(
    store: Store, text: str, query: RunQuery, *, seconds: float | None = None
) -> SessionSearch:
    if not isinstance(text, str) or len(text) > MAX_TEXT_CHARS:
        raise IrisInputError(f"text must be text of up to {MAX_TEXT_CHARS} characters.")
    if not (beginnings := list(dict.fromkeys(words_of(text.lower())))):
        return SessionSearch(sessions=())
    deadline = time.monotonic() + (seconds or SECONDS)
    ids = None
    if index := index_of(store):
        # A store that can't be written can still be read through.
        with suppress(IrisStoreError):
            is_complete = await _update(store, index, deadline)
            ids = await index.find(beginnings, query.owner, query.limit)
    if ids is None:
        ids, is_complete = await _scan(store, beginnings, query, deadline)
    found: list[SessionSummary] = []
    for session_id in ids:
        if (one := await find_session(store, session_id)) and query.owner in (None, one.latest_run.owner):
            found.append(one)
    return SessionSearch(sessions=tuple(found), is_complete=is_complete)


async def _update(store: Store, index: SearchIndex, deadline: float) -> bool:
    """The index is brought up to date here, so that no run pays for it."""
    while behind := await index.behind(_BATCH):
        fresh = []
        for entry in behind:
            fresh.append(await caught_up(store, entry))
            if time.monotonic() > deadline:
                break
        await index.save(fresh)
        # A run at work would always be ahead again.
        if len(fresh) < _BATCH:
            return len(fresh) == len(behind)
    return True


async def _scan(
    store: Store, beginnings: Sequence[str], query: RunQuery, deadline: float
) -> tuple[Sequence[str], bool]:
    ids: list[str] = []
    async for run in latest_runs(store, query):
        if len(ids) == query.limit:
            break
        if time.monotonic() > deadline:
            return ids, False
        # A store in memory never waits, and would hold every run up.
        await asyncio.sleep(0)
        if run.parent_run_id is None:
            entry = await caught_up(store, SearchEntry(run.session_id))
            if all(f" {word}" in entry.words + entry.title_words for word in beginnings):
                ids.append(run.session_id)
    return ids, True
