"""The words of each conversation, in one row for each."""

from collections.abc import Sequence

from iris_domain.ports.search_index import SearchEntry
from iris_domain.runs import RESERVED_PREFIX
from iris_sqlite.journals import PLACES
from iris_sqlite.worker import Run

_COLUMNS = ", ".join(SearchEntry._fields[1:])
_GET = f"SELECT name, {_COLUMNS} FROM sessions JOIN search_entries ON session = id WHERE name = ?"
_BEHIND = f"""
    SELECT name, {_COLUMNS} FROM sessions LEFT JOIN search_entries ON session = id
    WHERE name NOT GLOB '{RESERVED_PREFIX}*'
    AND EXISTS (
        SELECT 1 FROM records WHERE place = sessions.id * {PLACES} + ifnull(search_entries.version, 0) + 1)
    ORDER BY id DESC LIMIT ?"""
_SAVE = f"""
    INSERT OR REPLACE INTO search_entries (session, {_COLUMNS})
    SELECT sessions.id, {", ".join(f":{name}" for name in SearchEntry._fields[1:])}
    FROM sessions JOIN records ON place = sessions.id * {PLACES} + :version
    WHERE name = :session_id AND records.id = :last_record_id"""


class SQLiteSearchIndex:
    def __init__(self, run: Run) -> None:
        self._run = run

    async def get(self, session_id: str) -> SearchEntry | None:
        row = await self._run(lambda db: db.execute(_GET, (session_id,)).fetchone())
        return SearchEntry(*row) if row else None

    async def behind(self, limit: int) -> Sequence[SearchEntry]:
        rows = await self._run(lambda db: db.execute(_BEHIND, (limit,)).fetchall())
        return [SearchEntry(*row) if row[1] else SearchEntry(row[0]) for row in rows]

    async def save(self, entries: Sequence[SearchEntry]) -> None:
        rows = [entry._asdict() for entry in entries]
        await self._run(lambda db: db.executemany(_SAVE, rows).rowcount, writes=True)

    async def find(self, beginnings: Sequence[str], owner: str | None, limit: int) -> Sequence[str]:
        has_each = " AND ".join("instr(words || title_words, ?)" for _ in beginnings)
        sql = (
            "SELECT name FROM search_entries JOIN sessions ON id = session "
            f"WHERE NOT is_subagents AND (? IS NULL OR owner = ?) AND {has_each} "
            "ORDER BY (SELECT max(position) FROM runs WHERE session_id = name) DESC LIMIT ?"
        )
        values = (owner, owner, *(f" {word}" for word in beginnings), limit)
        return await self._run(lambda db: [row[0] for row in db.execute(sql, values)])
