"""The `Store` port on PostgreSQL."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from iris_domain.ports.store import (
    Append,
    Checkpoint,
    Lease,
    LeaseAction,
    LeaseStatus,
    Record,
    RunQuery,
    RunRow,
    check_append,
    check_lease,
)
from iris_domain.values import Frozen
from iris_postgres.database import Database
from iris_postgres.erasing import PostgresEraser
from iris_postgres.memory import PostgresMemoryStore
from iris_postgres.search_index import PostgresSearchIndex

Row = TypeVar("Row", bound=Frozen)

_SESSION = "(SELECT id FROM iris.sessions WHERE name = %(name)s)"
_RUN_FILTERS = {
    "session_id": "session_id = %(session_id)s",
    "owner": "owner = %(owner)s",
    "phase": "phase = %(phase)s",
    "since": "created_at >= %(since)s",
    "before": "position < (SELECT position FROM iris.runs WHERE run_id = %(before)s)",
}
_APPEND = """
    SELECT * FROM iris.append_with_owners(
        %(name)s, %(expected)s, %(again)s, %(action)s, %(holder)s, %(epoch)s, %(ttl_seconds)s,
        %(id)s, %(kind)s, %(version)s, %(data)b,
        %(run_id)s, %(session_id)s, %(phase)s, %(created_at)s, %(after_version)s, %(summary)b,
        %(digests)s, %(blobs)b, %(owners)s)"""
_NO_LEASE = dict.fromkeys(Lease.model_fields)


class PostgresStore(Database):
    """`wait_seconds` is how long an operation waits for a database that was there to come back."""

    def __init__(self, url: str, *, max_connections: int = 10, wait_seconds: float = 20.0) -> None:
        super().__init__(url, max_connections, wait_seconds)
        self.memory_store = lambda: PostgresMemoryStore(url)
        """Makes the store for memory in the same database. A `partial` would show the password."""
        self.reopened = lambda: PostgresStore(url, max_connections=2, wait_seconds=wait_seconds)
        """Makes another store on the same data, for another thread."""

    def search_index(self) -> PostgresSearchIndex:
        """For Iris's own use. It is no part of the port."""
        return PostgresSearchIndex(self._run)

    def eraser(self) -> PostgresEraser:
        """For Iris's own use, as `search_index` is."""
        return PostgresEraser(self._run)

    async def append(self, append: Append) -> None:
        # In one order everywhere, so that no two statements wait for each other's blobs.
        digests = sorted(append.blobs)
        values = {
            "name": append.session_id,
            "expected": append.expected_version,
            "action": append.lease and append.lease_action.value,
            **(dict(append.lease) if append.lease else _NO_LEASE),
            **_columns(Record, append.records),
            **_columns(RunRow, append.runs),
            "owners": [run.owner for run in append.runs] if any(run.owner for run in append.runs) else None,
            "digests": digests or None,
            "blobs": [append.blobs[digest] for digest in digests] or None,
        }
        for version, *lease in await self._run(_APPEND, values):
            check_append(append, version, _status(*lease), [None] * len(append.runs))
            raise AssertionError("The database refused an append that the port allows.")

    async def read(self, session_id: str, *, after: int = 0, limit: int | None = None) -> Sequence[Record]:
        return await self._select(
            Record,
            f"records WHERE session = {_SESSION} AND sequence > %(after)s ORDER BY sequence LIMIT %(limit)s",
            {"name": session_id, "after": after, "limit": limit},
        )

    async def get_version(self, session_id: str) -> int:
        rows = await self._run(
            "SELECT version FROM iris.sessions WHERE name = %(name)s", {"name": session_id}
        )
        return rows[0][0] if rows else 0

    async def list_sessions(self, *, after: str = "", limit: int = 1000) -> Sequence[str]:
        sql = "SELECT name FROM iris.sessions WHERE name > %(after)s ORDER BY name LIMIT %(limit)s"
        return [name for (name,) in await self._run(sql, {"after": after, "limit": limit})]

    async def find_run(self, run_id: str) -> RunRow | None:
        rows = await self._select(RunRow, "runs WHERE run_id = %(run_id)s", {"run_id": run_id})
        return rows[0] if rows else None

    async def list_runs(self, query: RunQuery) -> Sequence[RunRow]:
        values = dict(query)
        where = " AND ".join(sql for name, sql in _RUN_FILTERS.items() if values[name] is not None) or "true"
        return await self._select(
            RunRow, f"runs WHERE {where} ORDER BY position DESC LIMIT %(limit)s", values
        )

    async def get_blob(self, digest: str) -> bytes | None:
        rows = await self._run("SELECT data FROM iris.blobs WHERE digest = %(digest)s", {"digest": digest})
        return rows[0][0] if rows else None

    async def list_blobs(self, session_id: str) -> Sequence[str]:
        sql = f"SELECT digest FROM iris.blobs JOIN iris.blob_uses ON blob = id WHERE session = {_SESSION}"
        return [digest for (digest,) in await self._run(sql, {"name": session_id})]

    async def get_lease(self, session_id: str) -> LeaseStatus | None:
        rows = await self._run(
            "SELECT lease_holder, lease_epoch, lease_ttl, clock_timestamp() >= lease_ends "
            "FROM iris.sessions WHERE name = %(name)s",
            {"name": session_id},
        )
        return _status(*rows[0]) if rows else None

    async def renew_lease(self, session_id: str, lease: Lease) -> None:
        renewed = await self._run(
            "UPDATE iris.sessions SET lease_ends = clock_timestamp() + make_interval(secs => lease_ttl) "
            "WHERE name = %(name)s AND (lease_holder, lease_epoch, lease_ttl) "
            "= (%(holder)s, %(epoch)s, %(ttl_seconds)s) RETURNING id",
            {"name": session_id, **dict(lease)},
        )
        if not renewed:
            check_lease(session_id, lease, LeaseAction.KEEP, None)

    async def load_checkpoint(self, session_id: str) -> Checkpoint | None:
        rows = await self._select(Checkpoint, f"checkpoints WHERE session = {_SESSION}", {"name": session_id})
        return rows[0] if rows else None

    async def save_checkpoint(self, session_id: str, checkpoint: Checkpoint) -> None:
        # The lock keeps a deletion from missing this row.
        await self._run(
            "INSERT INTO iris.checkpoints SELECT id, %(journal_version)s, %(format_version)s, %(data)b "
            "FROM iris.sessions WHERE name = %(name)s AND version >= %(journal_version)s FOR KEY SHARE "
            "ON CONFLICT (session) DO UPDATE SET journal_version = excluded.journal_version, "
            "format_version = excluded.format_version, data = excluded.data",
            {"name": session_id, **dict(checkpoint)},
        )

    async def delete_session(self, session_id: str) -> None:
        await self.eraser().remove_session(session_id)

    async def _select(self, row_type: type[Row], source: str, values: Mapping[str, Any]) -> list[Row]:
        """The columns have the names of `row_type`'s fields."""
        names = list(row_type.model_fields)
        rows = await self._run(f"SELECT {', '.join(names)} FROM iris.{source}", values)
        return [row_type(**dict(zip(names, row, strict=True))) for row in rows]


def _columns(row_type: type[Row], rows: Sequence[Row]) -> dict[str, list[Any] | None]:
    return {name: [getattr(row, name) for row in rows] or None for name in row_type.model_fields}


def _status(holder: str | None, epoch: int, ttl_seconds: float, expired: bool) -> LeaseStatus | None:
    if holder is None:
        return None
    return LeaseStatus(lease=Lease(holder=holder, epoch=epoch, ttl_seconds=ttl_seconds), expired=expired)
