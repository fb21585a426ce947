"""The words of each conversation, in one row for each."""

from collections.abc import Sequence

from iris_domain.ports.search_index import SearchEntry
from iris_domain.runs import RESERVED_PREFIX
from iris_postgres.database import Run

_FIELDS = SearchEntry._fields[1:]
_SELECT = f"SELECT name, {', '.join(f'e.{name}' for name in _FIELDS)} FROM iris.sessions s"
_GET = f"{_SELECT} JOIN iris.search_entries e ON session = id WHERE name = %(name)s"
_BEHIND = f"""
    {_SELECT} LEFT JOIN iris.search_entries e ON session = id
    WHERE s.version > coalesce(e.version, 0) AND NOT starts_with(name, '{RESERVED_PREFIX}')
    ORDER BY id DESC LIMIT %(limit)s"""
# The lock keeps a deletion from missing a row. The order keeps two searches from waiting for each other.
_SAVE = f"""
    INSERT INTO iris.search_entries (session, {", ".join(_FIELDS)})
    SELECT s.id, {", ".join(f"e.{name}" for name in _FIELDS)}
    FROM unnest(
        %(session_id)s::text[], %(version)s::bigint[], %(last_record_id)s::text[], %(owner)s::text[],
        %(is_subagents)s::boolean[], %(opening)s::text[], %(title)s::text[], %(words)s::text[],
        %(title_words)s::text[]
    ) AS e ({", ".join(SearchEntry._fields)})
    JOIN iris.sessions s ON s.name = e.session_id
    JOIN iris.records r ON (r.session, r.sequence, r.id) = (s.id, e.version, e.last_record_id)
    ORDER BY s.id FOR KEY SHARE OF s
    ON CONFLICT (session) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in _FIELDS)}"""


class PostgresSearchIndex:
    def __init__(self, run: Run) -> None:
        self._run = run

    async def get(self, session_id: str) -> SearchEntry | None:
        rows = await self._run(_GET, {"name": session_id})
        return SearchEntry(*rows[0]) if rows else None

    async def behind(self, limit: int) -> Sequence[SearchEntry]:
        rows = await self._run(_BEHIND, {"limit": limit})
        return [SearchEntry(*row) if row[1] else SearchEntry(row[0]) for row in rows]

    async def save(self, entries: Sequence[SearchEntry]) -> None:
        await self._run(
            _SAVE, {name: [getattr(one, name) for one in entries] for name in SearchEntry._fields}
        )

    async def find(self, beginnings: Sequence[str], owner: str | None, limit: int) -> Sequence[str]:
        wanted = {f"word{at}": f" {word}" for at, word in enumerate(beginnings)}
        has_each = " AND ".join(f"strpos(words || title_words, %({key})s) > 0" for key in wanted)
        sql = (
            "SELECT name FROM iris.search_entries JOIN iris.sessions ON id = session "
            f"WHERE NOT is_subagents AND (%(owner)s::text IS NULL OR owner = %(owner)s) AND {has_each} "
            "ORDER BY (SELECT max(position) FROM iris.runs WHERE session_id = name) DESC NULLS LAST "
            "LIMIT %(limit)s"
        )
        return [name for (name,) in await self._run(sql, {**wanted, "owner": owner, "limit": limit})]
