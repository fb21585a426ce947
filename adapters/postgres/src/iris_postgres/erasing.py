"""Deleting rows. Their bytes stay in the server's files until it uses that space again."""

from iris_domain.ports.store import Record
from iris_postgres.database import Run

_REMOVE = """
    SELECT FROM (
        SELECT name FROM iris.sessions
        WHERE name = %(name)s AND version = coalesce(%(version)s, version) FOR UPDATE
    ) AS found, iris.delete_session(found.name)"""
_REPLACE = """
    UPDATE iris.records SET version = %(version)s, data = %(new)b
    WHERE session = (SELECT id FROM iris.sessions WHERE name = %(name)s)
    AND sequence = %(sequence)s AND data = %(old)b RETURNING sequence"""


class PostgresEraser:
    def __init__(self, run: Run) -> None:
        self._run = run

    async def remove_session(self, session_id: str, version: int | None = None) -> None:
        await self._run(_REMOVE, {"name": session_id, "version": version})

    async def replace_record(self, session_id: str, sequence: int, old: Record, new: Record) -> bool:
        place = {"name": session_id, "sequence": sequence}
        return bool(
            await self._run(_REPLACE, place | {"old": old.data, "new": new.data, "version": new.version})
        )

    async def finish(self) -> None:
        """Nothing is left to do."""
