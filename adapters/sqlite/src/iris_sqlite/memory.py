"""The `MemoryStore` port on SQLite's FTS5."""

import json
import os
from collections.abc import Sequence
from functools import partial
from sqlite3 import Connection

from iris_domain.errors import IrisConflictError
from iris_domain.memory import MemoryItem, MemoryOverview
from iris_domain.state_files import MEMORY_MARK
from iris_domain.words import run_ends, words_of
from iris_sqlite import stale_pages
from iris_sqlite.database_file import DatabaseFile
from iris_sqlite.schema import Schema, Step

# An item's row is its namespace's number and then its position, so a search needs no join to keep to one.
_SHIFT = 32
_MAX_QUERY_WORDS = 64


def _index(db: Connection, row: int, text: str) -> None:
    indexed = (row, " ".join(words_of(text)), " ".join(run_ends(text)))
    db.execute("INSERT INTO search (rowid, words, run_ends) VALUES (?, ?, ?)", indexed)


def _index_again(db: Connection) -> None:
    db.execute("DELETE FROM search")
    for row, data in db.execute("SELECT id, data FROM items WHERE NOT forgotten"):
        _index(db, row, json.loads(data)["text"])


# Entry N takes a database from version N to N + 1. Add entries; never change one.
MIGRATIONS: tuple[tuple[Step, ...], ...] = (
    (
        """CREATE TABLE namespaces (
            id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE,
            size INTEGER NOT NULL DEFAULT 0, revision INTEGER NOT NULL DEFAULT 0, overview TEXT)""",
        """CREATE TABLE items (
            id INTEGER PRIMARY KEY, item_id TEXT NOT NULL UNIQUE, namespace INTEGER NOT NULL,
            changed INTEGER NOT NULL, forgotten INTEGER NOT NULL, data TEXT NOT NULL)""",
        "CREATE INDEX items_by_change ON items (namespace, changed)",
        """CREATE TABLE history (
            item_id TEXT NOT NULL, revision INTEGER NOT NULL, data TEXT NOT NULL,
            PRIMARY KEY (item_id, revision))""",
        """CREATE TABLE citations (
            session_id TEXT NOT NULL, item_id TEXT NOT NULL,
            PRIMARY KEY (session_id, item_id)) WITHOUT ROWID""",
        # The text is split beforehand, since no tokenizer of SQLite's finds words in Chinese.
        "CREATE VIRTUAL TABLE search USING fts5 (words, run_ends, tokenize = 'porter ascii')",
    ),
    # Words lost their accents.
    (_index_again,),
    stale_pages.TABLES,
)
_NAMESPACE = "(SELECT id FROM namespaces WHERE name = :namespace)"


class SQLiteMemoryStore(DatabaseFile):
    def __init__(self, path: str | os.PathLike[str], *, busy_timeout_seconds: float = 60.0) -> None:
        super().__init__(path, Schema(MEMORY_MARK, "memory.path", MIGRATIONS), busy_timeout_seconds)

    async def write(self, items: Sequence[MemoryItem]) -> Sequence[MemoryItem]:
        return await self._run(partial(_write, items=items), writes=True)

    async def history(self, item_id: str) -> Sequence[MemoryItem]:
        return await self._items(
            "SELECT data FROM (SELECT data FROM history WHERE item_id = :id ORDER BY revision) "
            "UNION ALL SELECT data FROM items WHERE item_id = :id",
            id=item_id,
        )

    async def search(
        self, query: str, namespaces: Sequence[str], required_terms: Sequence[str], limit: int
    ) -> Sequence[MemoryItem]:
        if not (match := match_expression(query, required_terms)):
            return []
        return await self._run(partial(_search, match=match, namespaces=namespaces, limit=limit))

    async def latest(
        self, namespace: str, limit: int, *, changed_after: int | None = None
    ) -> Sequence[MemoryItem]:
        wanted = "NOT forgotten" if changed_after is None else "changed > :after"
        return await self._items(
            f"SELECT data FROM items WHERE namespace = {_NAMESPACE} AND {wanted} "
            "ORDER BY changed DESC LIMIT :limit",
            namespace=namespace,
            limit=limit,
            after=changed_after,
        )

    async def placed(self, namespace: str, first: int, last: int) -> Sequence[MemoryItem]:
        start = f"({_NAMESPACE} << {_SHIFT})"
        return await self._items(
            f"SELECT data FROM items WHERE id BETWEEN {start} + :first AND {start} + :last "
            "AND NOT forgotten ORDER BY id",
            namespace=namespace,
            first=first,
            last=min(last, 2**_SHIFT - 1),
        )

    async def list_namespaces(self) -> Sequence[str]:
        sql = "SELECT name FROM namespaces ORDER BY name"
        return await self._run(lambda db: [row[0] for row in db.execute(sql)])

    async def list_changes(
        self, namespace: str, *, after: int = 0, limit: int = 1000
    ) -> Sequence[MemoryItem]:
        since = f"namespace = {_NAMESPACE} AND items.changed > :after"
        return await self._items(
            f"SELECT data, changed FROM items WHERE {since} UNION ALL "
            "SELECT history.data, json_extract(history.data, '$.changed') AS at "
            f"FROM items JOIN history USING (item_id) WHERE {since} AND at > :after ORDER BY 2 LIMIT :limit",
            namespace=namespace,
            after=after,
            limit=limit,
        )

    async def citing(self, session_id: str) -> Sequence[str]:
        sql = "SELECT item_id FROM citations WHERE session_id = ?"
        return await self._run(lambda db: [row[0] for row in db.execute(sql, (session_id,))])

    async def get_overview(self, namespace: str) -> MemoryOverview | None:
        sql = "SELECT overview FROM namespaces WHERE name = ? AND overview IS NOT NULL"
        row = await self._run(lambda db: db.execute(sql, (namespace,)).fetchone())
        return MemoryOverview.model_validate_json(row[0]) if row else None

    async def put_overview(self, overview: MemoryOverview) -> None:
        sql = (
            "INSERT INTO namespaces (name, overview) VALUES (:name, :data) "
            "ON CONFLICT (name) DO UPDATE SET overview = :data"
        )
        values = {"name": overview.namespace, "data": overview.model_dump_json()}
        await self._run(lambda db: db.execute(sql, values).rowcount, writes=True)

    async def erase(self, namespace: str, item_ids: Sequence[str]) -> None:
        if self._path.exists():
            await self._run(partial(_erase, namespace=namespace, item_ids=item_ids), writes=True)
            await self._scrub()

    async def _items(self, sql: str, **values: object) -> list[MemoryItem]:
        return await self._run(
            lambda db: [MemoryItem.model_validate_json(row[0]) for row in db.execute(sql, values)]
        )


def match_expression(query: str, required_terms: Sequence[str]) -> str:
    """Empty if nothing can match. Words hold no quote, so each is plain text inside two."""
    required = [words_of(term) for term in required_terms if term.strip()]
    if not all(required):
        return ""
    any_of = [[word] for word in dict.fromkeys(words_of(query))][:_MAX_QUERY_WORDS] + required
    groups = [" OR ".join(map(_phrase, any_of)), *map(_phrase, required)]
    return " AND ".join(f"({group})" for group in groups) if any_of else ""


def _phrase(words: Sequence[str]) -> str:
    # A single Chinese character is the beginning of a pair, or the end of a run.
    is_half_a_pair = run_ends(words[-1]) == [words[-1]]
    return f'"{" ".join(words)}"{"*" * is_half_a_pair}'


def _search(db: Connection, match: str, namespaces: Sequence[str], limit: int) -> list[MemoryItem]:
    found = (
        db.execute("SELECT id FROM namespaces WHERE name = ?", (name,)).fetchone() for name in namespaces
    )
    if not (numbers := [row[0] for row in found if row]):
        return []
    rows = db.execute(
        f"SELECT data FROM (SELECT rowid, bm25(search) AS score FROM search WHERE search MATCH ? "
        f"AND rowid BETWEEN ? AND ? AND rowid >> {_SHIFT} IN ({', '.join(map(str, numbers))}) "
        "ORDER BY score LIMIT ?) AS best JOIN items ON items.id = best.rowid ORDER BY score",
        (match, min(numbers) << _SHIFT, (max(numbers) + 1) << _SHIFT, limit),
    )
    return [MemoryItem.model_validate_json(row[0]) for row in rows]


def _write(db: Connection, items: Sequence[MemoryItem]) -> list[MemoryItem]:
    current = [_current(db, item.item_id) for item in items]
    if len({item.item_id for item in items}) < len(items):
        raise IrisConflictError("One write can change an item only once.")
    for item, old in zip(items, current, strict=True):
        if (item.revision, item.namespace) != (
            (old.revision + 1, old.namespace) if old else (1, item.namespace)
        ):
            raise IrisConflictError(f"Memory item '{item.item_id}' has been changed by someone else.")
    return [_store(db, item, old) for item, old in zip(items, current, strict=True)]


def _current(db: Connection, item_id: str) -> MemoryItem | None:
    row = db.execute("SELECT data FROM items WHERE item_id = ?", (item_id,)).fetchone()
    return MemoryItem.model_validate_json(row[0]) if row else None


def _store(db: Connection, item: MemoryItem, old: MemoryItem | None) -> MemoryItem:
    db.execute("INSERT OR IGNORE INTO namespaces (name) VALUES (?)", (item.namespace,))
    db.execute(
        "UPDATE namespaces SET revision = revision + 1, size = size + ? WHERE name = ?",
        (not old, item.namespace),
    )
    number, size, revision = db.execute(
        "SELECT id, size, revision FROM namespaces WHERE name = ?", (item.namespace,)
    ).fetchone()
    item = item.model_copy(update={"position": old.position if old else size, "changed": revision})
    row = (number << _SHIFT) + item.position
    if old:
        db.execute("INSERT INTO history VALUES (?, ?, ?)", (old.item_id, old.revision, old.model_dump_json()))
        db.execute("DELETE FROM search WHERE rowid = ?", (row,))
    values = (row, item.item_id, number, revision, item.forgotten, item.model_dump_json())
    db.execute("INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?, ?, ?)", values)
    if not item.forgotten:
        _index(db, row, item.text)
    cited = [(citation.session_id, item.item_id) for citation in item.citations]
    db.executemany("INSERT OR IGNORE INTO citations VALUES (?, ?)", cited)
    return item


def _erase(db: Connection, namespace: str, item_ids: Sequence[str]) -> None:
    values = {"namespace": namespace, "ids": json.dumps(list(item_ids))}
    erased = f"items WHERE namespace = {_NAMESPACE} AND item_id IN (SELECT value FROM json_each(:ids))"
    for table in ("history", "citations"):
        db.execute(f"DELETE FROM {table} WHERE item_id IN (SELECT item_id FROM {erased})", values)
    db.execute(f"DELETE FROM search WHERE rowid IN (SELECT id FROM {erased})", values)
    if db.execute(f"DELETE FROM {erased}", values).rowcount:
        # FTS5 keeps a deleted row's words. `optimize` would drop them too, but a thousand break its index.
        db.execute("INSERT INTO search (search) VALUES ('rebuild')")
    db.execute("UPDATE namespaces SET overview = NULL WHERE name = :namespace", values)
    db.execute(
        "DELETE FROM namespaces WHERE name = :namespace "
        "AND NOT EXISTS (SELECT 1 FROM items WHERE namespace = namespaces.id)",
        values,
    )
