"""Deleting conversations in small steps, so that it needs little free space and holds nobody up.

The first commit takes a conversation out of sight, by giving its row a name of this module's. That row stays
until its records are gone and the files are scrubbed, so the next deletion finishes one that was cut short.
"""

from collections.abc import Awaitable, Callable
from sqlite3 import Connection

from iris_domain.ports.store import Record
from iris_sqlite.journals import ERASED, PLACES, find_session, places_of
from iris_sqlite.worker import Run

_COMMIT_BYTES = 2**19
_ROW_BYTES = 100
_NEW_NAME = f"'{ERASED}' || hex(randomblob(8))"


class SQLiteEraser:
    def __init__(self, run: Run, scrub: Callable[[], Awaitable[None]]) -> None:
        self._run, self._scrub = run, scrub

    async def remove_session(self, session_id: str, version: int | None = None) -> None:
        if await self._run(lambda db: find_session(db, session_id).id):
            await self._run(lambda db: _hide(db, session_id, version), writes=True)

    async def replace_record(self, session_id: str, sequence: int, old: Record, new: Record) -> bool:
        return await self._run(lambda db: _replace(db, session_id, sequence, old, new), writes=True)

    async def finish(self) -> None:
        sql = f"SELECT id, name FROM sessions WHERE name GLOB '{ERASED}*'"
        if not (erased := await self._run(lambda db: db.execute(sql).fetchall())):
            return
        left = list(erased)
        while left:
            await self._run(lambda db: _remove_some(db, left), writes=True)
        await self._scrub()
        sql = "DELETE FROM sessions WHERE id = ? AND name = ?"
        await self._run(lambda db: db.executemany(sql, erased).rowcount, writes=True)


def _hide(db: Connection, name: str, version: int | None) -> None:
    session = find_session(db, name)
    if version in (None, session.version):
        for statement in (
            "DELETE FROM checkpoints WHERE session = :id",
            "DELETE FROM search_entries WHERE session = :id",
            "DELETE FROM runs WHERE session_id = :name",
            f"UPDATE sessions SET name = {_NEW_NAME}, lease_holder = NULL WHERE id = :id",
        ):
            db.execute(statement, {"name": name, "id": session.id})


def _replace(db: Connection, name: str, sequence: int, old: Record, new: Record) -> bool:
    is_replaced = db.execute(
        "UPDATE records SET version = ?, data = ? "
        f"WHERE place = (SELECT id FROM sessions WHERE name = ?) * {PLACES} + ? AND CAST(data AS BLOB) = ?",
        (new.version, new.data, name, sequence, old.data),
    ).rowcount
    if is_replaced:
        db.execute(f"INSERT INTO sessions (name) VALUES ({_NEW_NAME})")
    return bool(is_replaced)


def _remove_some(db: Connection, left: list[tuple[int, str]]) -> None:
    """Takes the conversations that it has finished off the list."""
    room = _COMMIT_BYTES
    while left and room > 0:
        session, name = left[-1]
        # Another process may have finished it, and its id may be a new conversation's by now.
        if find_session(db, name).id == session:
            room = _remove_blobs(db, session, _remove_records(db, session, room))
        if room > 0:
            left.pop()


def _remove_records(db: Connection, session: int, room: int) -> int:
    """Returns the room that is left. With any, no record is."""
    last, own = None, places_of(str(session))
    for place, size in db.execute(f"SELECT place, length(data) FROM records WHERE {own}"):
        last, room = place, room - size - _ROW_BYTES
        if room <= 0:
            break
    db.execute("DELETE FROM records WHERE place BETWEEN ? AND ?", (session * PLACES, last))
    return room


def _remove_blobs(db: Connection, session: int, room: int) -> int:
    take_one = "SELECT blob FROM blob_uses WHERE session = ? LIMIT 1"
    unused = "blobs WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM blob_uses WHERE blob = ?1)"
    while room > 0 and (blob := db.execute(take_one, (session,)).fetchone()):
        db.execute("DELETE FROM blob_uses WHERE session = ? AND blob = ?", (session, *blob))
        room -= (
            _ROW_BYTES + db.execute(f"SELECT ifnull(max(length(data)), 0) FROM {unused}", blob).fetchone()[0]
        )
        db.execute(f"DELETE FROM {unused}", blob)
    return room
