"""Bringing the schema `iris` up to date."""

from importlib.resources import files

from psycopg import AsyncConnection

from iris_domain.errors import IrisStoreError

# Entry N takes a database from version N to N + 1. Add entries; never change one.
MIGRATIONS: tuple[str, ...] = tuple(
    (files("iris_postgres") / "migrations" / name).read_text(encoding="utf-8") for name in ("1.sql", "2.sql")
)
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
        for script in MIGRATIONS[version:]:
            await connection.execute(script.encode())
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
