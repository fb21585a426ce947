"""Every conversation of a store, with what its runs say of it. It reads the index of runs once."""

import json
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from iris_domain.ports.store import RunQuery, Store
from iris_domain.runs import RESERVED_PREFIX
from iris_runtime.journal.reader import read_records, read_rows, read_session_ids


class Counted(NamedTuple):
    session_id: str
    owner: str | None = None
    agent_id: str | None = None
    """Of its latest run. A fork or an import may have had none."""
    parent_run_id: str | None = None
    last_begun_at: datetime | None = None


async def census(store: Store) -> AsyncIterator[Counted]:
    seen = set[str]()
    async for row in read_rows(store, RunQuery(limit=1000)):
        if row.session_id not in seen:
            seen.add(row.session_id)
            run = _fields(row.summary)
            yield Counted(
                row.session_id,
                run.get("owner"),
                run.get("agent_id"),
                run.get("parent_run_id"),
                row.created_at,
            )
    async for session_id in read_session_ids(store):
        if session_id not in seen and not session_id.startswith(RESERVED_PREFIX):
            owners = [
                _fields(record.data).get("owner") async for _, record in read_records(store, session_id)
            ]
            yield Counted(session_id, next(filter(None, owners), None))


def _fields(data: bytes) -> dict[str, Any]:
    """One that is damaged must not keep the others from being erased."""
    with suppress(ValueError, TypeError):
        return dict(json.loads(data))
    return {}
