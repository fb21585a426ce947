"""The `Store` port on SQLite."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from iris_domain.ports.store import (
    Append,
    Checkpoint,
    Lease,
    LeaseStatus,
    Record,
    RunQuery,
    RunRow,
)
from iris_domain.values import Frozen
from iris_sqlite import journals
from iris_sqlite.database_file import DatabaseFile
from iris_sqlite.erasing import SQLiteEraser
from iris_sqlite.journals import ERASED
from iris_sqlite.schema import journal_schema
from iris_sqlite.search_index import SQLiteSearchIndex

Row = TypeVar("Row", bound=Frozen)

_SESSION = "(SELECT id FROM sessions WHERE name = :name)"
_RUN_FILTERS = {
    "session_id": "session_id = :session_id",
    "owner": "owner = :owner",
    "phase": "phase = :phase",
    "since": "created_at >= :since",
    "before": "position < (SELECT position FROM runs WHERE run_id = :before)",
}


class SQLiteStore(DatabaseFile):
    def __init__(self, path: str | os.PathLike[str], *, busy_timeout_seconds: float = 60.0) -> None:
        super().__init__(path, journal_schema(), busy_timeout_seconds)

    def reopened(self) -> "SQLiteStore":
        """Another store on the same file, for another thread."""
        return SQLiteStore(self._path, busy_timeout_seconds=self._busy_seconds)

    def search_index(self) -> SQLiteSearchIndex:
        """For Iris's own use. It is no part of the port."""
        return SQLiteSearchIndex(self._run)

    def eraser(self) -> SQLiteEraser:
        """For Iris's own use, as `search_index` is."""
        return SQLiteEraser(self._run, self._scrub)

    async def append(self, append: Append) -> None:
        await self._run(lambda db: journals.append(db, append), writes=True)

    async def read(self, session_id: str, *, after: int = 0, limit: int | None = None) -> Sequence[Record]:
        return await self._run(lambda db: journals.read_records(db, session_id, after, limit))

    async def get_version(self, session_id: str) -> int:
        return await self._run(lambda db: journals.find_session(db, session_id).version)

    async def list_sessions(self, *, after: str = "", limit: int = 1000) -> Sequence[str]:
        sql = f"SELECT name FROM sessions WHERE name > ? AND name NOT GLOB '{ERASED}*' ORDER BY name LIMIT ?"
        return await self._run(lambda db: [row[0] for row in db.execute(sql, (after, limit))])

    async def find_run(self, run_id: str) -> RunRow | None:
        rows = await self._select(RunRow, "runs WHERE run_id = :run_id", {"run_id": run_id})
        return rows[0] if rows else None

    async def list_runs(self, query: RunQuery) -> Sequence[RunRow]:
        values = {**dict(query), "since": query.since and journals.sortable(query.since)}
        where = " AND ".join(sql for name, sql in _RUN_FILTERS.items() if values[name] is not None) or "1"
        return await self._select(RunRow, f"runs WHERE {where} ORDER BY position DESC LIMIT :limit", values)

    async def get_blob(self, digest: str) -> bytes | None:
        sql = "SELECT CAST(data AS BLOB) FROM blobs WHERE digest = ?"
        row = await self._run(lambda db: db.execute(sql, (digest,)).fetchone())
        return row[0] if row else None

    async def list_blobs(self, session_id: str) -> Sequence[str]:
        sql = f"SELECT digest FROM blobs JOIN blob_uses ON blob = id WHERE session = {_SESSION}"
        return await self._run(lambda db: [row[0] for row in db.execute(sql, {"name": session_id})])

    async def get_lease(self, session_id: str) -> LeaseStatus | None:
        return await self._run(lambda db: journals.find_session(db, session_id).lease)

    async def renew_lease(self, session_id: str, lease: Lease) -> None:
        await self._run(lambda db: journals.renew_lease(db, session_id, lease), writes=True)

    async def load_checkpoint(self, session_id: str) -> Checkpoint | None:
        rows = await self._select(Checkpoint, f"checkpoints WHERE session = {_SESSION}", {"name": session_id})
        return rows[0] if rows else None

    async def save_checkpoint(self, session_id: str, checkpoint: Checkpoint) -> None:
        await self._run(lambda db: journals.save_checkpoint(db, session_id, checkpoint), writes=True)

    async def delete_session(self, session_id: str) -> None:
        eraser = self.eraser()
        await eraser.remove_session(session_id)
        await eraser.finish()

    async def _select(self, row_type: type[Row], source: str, values: Mapping[str, Any]) -> list[Row]:
        """The columns have the names of `row_type`'s fields."""
        names = list(row_type.model_fields)
        sql = f"SELECT {', '.join(names)} FROM {source}"
        return await self._run(
            lambda db: [row_type(**dict(zip(names, row, strict=True))) for row in db.execute(sql, values)]
        )
