"""Bringing the schema `iris` up to date."""

import json
from collections.abc import Awaitable, Callable
from importlib.resources import files

from psycopg import AsyncConnection

from iris_domain.errors import IrisStoreError
from iris_postgres.search import indexed_characters, indexed_words


def _script(name: str) -> str:
    return (files("iris_postgres") / "migrations" / name).read_text(encoding="utf-8")


async def _index_again(connection: AsyncConnection) -> None:
    """Only Python can split a text into words. Writers take a namespace first, so that keeps them out."""
    await connection.execute("LOCK iris.namespaces IN EXCLUSIVE MODE")
    last = ""
    while rows := await (await connection.execute(_LIVE_ITEMS, [last])).fetchall():
        ids, texts = [row[0] for row in rows], [json.loads(row[1])["text"] for row in rows]
        split = ([" ".join(of(text)) for text in texts] for of in (indexed_words, indexed_characters))
        await connection.execute(_NEW_WORDS, [ids, *split])
        last = ids[-1]
    await connection.execute(_NEW_POSTINGS)


# Entry N takes a database from version N to N + 1. Add entries; never change one.
MIGRATIONS: tuple[str | Callable[[AsyncConnection], Awaitable[None]], ...] = (
    _script("1.sql"),
    _script("2.sql"),
    # Words lost their accents.
    _index_again,
    _script("4.sql"),
    _script("5.sql"),
)
_LIVE_ITEMS = """
    SELECT item_id, data FROM iris.items JOIN iris.revisions USING (item_id, revision)
    WHERE NOT forgotten AND item_id > %s ORDER BY item_id LIMIT 1000"""
_NEW_WORDS = """
    UPDATE iris.items SET
        words = ' ' || stemmed || ' ',
        terms = string_to_array(stemmed, ' ') || string_to_array(characters, ' '),
        length = cardinality(string_to_array(stemmed, ' '))
    FROM unnest(%s::text[], %s::text[], %s::text[]) AS new (id, text, characters), iris.stems(text) stemmed
    WHERE item_id = id"""
_NEW_POSTINGS = """
    DELETE FROM iris.postings;
    INSERT INTO iris.postings
    SELECT namespace, position, count(*), length, term FROM iris.items, unnest(terms) term
    GROUP BY namespace, position, length, term;
    UPDATE iris.namespaces n
    SET length = (SELECT coalesce(sum(length), 0) FROM iris.items WHERE namespace = n.id)"""
_LOCK = int.from_bytes(b"IrisDDL")
_CONTENTS = """
    SELECT ARRAY(SELECT relname::text FROM pg_class WHERE relnamespace = n.oid
                 UNION ALL SELECT proname::text FROM pg_proc WHERE pronamespace = n.oid)
    FROM pg_namespace n WHERE nspname = 'iris'"""


async def migrate(connection: AsyncConnection, location: str) -> None:
    """A database that is up to date, or that this code must not touch, is only read."""
    if (encoding := connection.info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
        raise IrisStoreError(
            f"The database {location} is in {encoding}, which can't hold all text. Create one in UTF8."
        )
    if await _stored_version(connection, location) == len(MIGRATIONS):
        return
    async with connection.transaction():
        await connection.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK])
        # Read again under the lock: another process may have just done the work.
        if (version := await _stored_version(connection, location)) is None:
            await connection.execute("CREATE SCHEMA iris")
        for step in MIGRATIONS[version:]:
            await (connection.execute(step.encode()) if isinstance(step, str) else step(connection))
        await connection.execute("UPDATE iris.iris_schema SET version = %s", [len(MIGRATIONS)])


async def _stored_version(connection: AsyncConnection, location: str) -> int | None:
    """`None` without the schema, and 0 if it is empty, as an administrator may have made it."""
    contents = await (await connection.execute(_CONTENTS)).fetchone()
    if contents is None or not contents[0]:
        return None if contents is None else 0
    marked = "iris_schema" in contents[0]
    row = marked and await (await connection.execute("SELECT version FROM iris.iris_schema")).fetchone()
    if not row:
        raise IrisStoreError(
            f"The schema 'iris' of the database {location} is another program's. Choose another database."
        )
    if row[0] > len(MIGRATIONS):
        raise IrisStoreError(
            f"The database {location} was written by a newer Iris (schema {row[0]}; this one reads up to "
            f"{len(MIGRATIONS)}). Upgrade Iris. The database was left as it is."
        )
    return int(row[0])
