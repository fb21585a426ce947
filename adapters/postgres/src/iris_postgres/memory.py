"""The `MemoryStore` port on PostgreSQL."""

from collections.abc import Sequence
from typing import Any

from iris_domain.errors import IrisConflictError
from iris_domain.memory import MemoryItem, MemoryOverview
from iris_postgres.database import Database
from iris_postgres.search import BEST_ITEMS, indexed_characters, indexed_words, search_values

_NAMESPACE = "(SELECT id FROM iris.namespaces WHERE name = %(namespace)s)"
_REVISIONS = "SELECT data, position, changed FROM iris.revisions"
_CURRENT = (
    "SELECT data, i.position, i.changed FROM iris.items i JOIN iris.revisions USING (item_id, revision) "
    f"WHERE i.namespace = {_NAMESPACE}"
)
_WRITE = """
    SELECT * FROM iris.write_items(
        %(again)s, %(ids)s, %(namespaces)s, %(revisions)s, %(forgotten)s, %(data)b, %(words)s, %(characters)s,
        %(citing)s, %(cited)s)"""
_GIVEN_BY_THE_STORE = {"position", "changed"}


class PostgresMemoryStore(Database):
    """`wait_seconds` is how long an operation waits for a database that was there to come back."""

    def __init__(self, url: str, *, max_connections: int = 4, wait_seconds: float = 20.0) -> None:
        super().__init__(url, max_connections, wait_seconds)

    async def write(self, items: Sequence[MemoryItem]) -> Sequence[MemoryItem]:
        if len({item.item_id for item in items}) < len(items):
            raise IrisConflictError("One write can change an item only once.")
        values = {
            "ids": [item.item_id for item in items],
            "namespaces": [item.namespace for item in items],
            "revisions": [item.revision for item in items],
            "forgotten": [item.forgotten for item in items],
            "data": [item.model_dump_json(exclude=_GIVEN_BY_THE_STORE).encode() for item in items],
            "words": [" ".join(indexed_words(item.text)) for item in items],
            "characters": [" ".join(indexed_characters(item.text)) for item in items],
            "citing": [item.item_id for item in items for _ in item.citations],
            "cited": [citation.session_id for item in items for citation in item.citations],
        }
        places = await self._run(_WRITE, values) if items else []
        return [_placed(item, *place) for item, place in zip(items, places, strict=True)]

    async def history(self, item_id: str) -> Sequence[MemoryItem]:
        return await self._items(f"{_REVISIONS} WHERE item_id = %(id)s ORDER BY revision", id=item_id)

    async def search(
        self, query: str, namespaces: Sequence[str], required_terms: Sequence[str], limit: int
    ) -> Sequence[MemoryItem]:
        if not namespaces or not (values := search_values(query, required_terms)):
            return []
        return await self._items(BEST_ITEMS, namespaces=list(namespaces), limit=limit, **values)

    async def latest(
        self, namespace: str, limit: int, *, changed_after: int | None = None
    ) -> Sequence[MemoryItem]:
        wanted = "NOT forgotten" if changed_after is None else "i.changed > %(after)s"
        return await self._items(
            f"{_CURRENT} AND {wanted} ORDER BY i.changed DESC LIMIT %(limit)s",
            namespace=namespace,
            limit=limit,
            after=changed_after,
        )

    async def placed(self, namespace: str, first: int, last: int) -> Sequence[MemoryItem]:
        return await self._items(
            f"{_CURRENT} AND i.position BETWEEN %(first)s AND %(last)s AND NOT forgotten ORDER BY i.position",
            namespace=namespace,
            first=first,
            last=last,
        )

    async def list_namespaces(self) -> Sequence[str]:
        return [name for (name,) in await self._run("SELECT name FROM iris.namespaces ORDER BY name", {})]

    async def list_changes(
        self, namespace: str, *, after: int = 0, limit: int = 1000
    ) -> Sequence[MemoryItem]:
        return await self._items(
            f"{_REVISIONS} WHERE namespace = {_NAMESPACE} AND changed > %(after)s "
            "ORDER BY changed LIMIT %(limit)s",
            namespace=namespace,
            after=after,
            limit=limit,
        )

    async def citing(self, session_id: str) -> Sequence[str]:
        sql = "SELECT item_id FROM iris.citations WHERE session_id = %(id)s ORDER BY item_id"
        return [item_id for (item_id,) in await self._run(sql, {"id": session_id})]

    async def get_overview(self, namespace: str) -> MemoryOverview | None:
        sql = "SELECT overview FROM iris.namespaces WHERE name = %(name)s AND overview IS NOT NULL"
        rows = await self._run(sql, {"name": namespace})
        return MemoryOverview.model_validate_json(rows[0][0]) if rows else None

    async def put_overview(self, overview: MemoryOverview) -> None:
        await self._run(
            "INSERT INTO iris.namespaces (name, overview) VALUES (%(name)s, %(data)b) "
            "ON CONFLICT (name) DO UPDATE SET overview = excluded.overview",
            {"name": overview.namespace, "data": overview.model_dump_json().encode()},
        )

    async def erase(self, namespace: str, item_ids: Sequence[str]) -> None:
        sql = "SELECT FROM iris.erase_items(%(name)s, %(ids)s::text[])"
        await self._run(sql, {"name": namespace, "ids": list(item_ids)})

    async def _items(self, sql: str, **values: Any) -> list[MemoryItem]:
        rows = await self._run(sql, values)
        return [_placed(MemoryItem.model_validate_json(data), *place) for data, *place in rows]


def _placed(item: MemoryItem, position: int, changed: int) -> MemoryItem:
    return item.model_copy(update={"position": position, "changed": changed})
