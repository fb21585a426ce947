"""Looking for a text in everything that an agent keeps."""

import sqlite3
import zlib
from contextlib import closing

from support.postgres import execute

_TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'iris'"


def holding(folder, text, postgres_url=None):
    """The files, and the tables, that hold it in their names or their contents."""
    wanted, found = text.encode(), []
    for path in folder.rglob("*"):
        if text in path.name or (path.is_file() and wanted in path.read_bytes() + _unpacked(path)):
            found.append(path.relative_to(folder).as_posix())
    for (table,) in execute(postgres_url, _TABLES) if postgres_url else ():
        values = (value for row in execute(postgres_url, f"SELECT * FROM iris.{table}") for value in row)
        if any(wanted in (value if isinstance(value, bytes) else str(value).encode()) for value in values):
            found.append(table)
    return sorted(found)


def _unpacked(path):
    """Rewind's copies are compressed."""
    if path.name != "history.db":
        return b""
    with closing(sqlite3.connect(path)) as db:
        return b"".join(zlib.decompress(data) for (data,) in db.execute("SELECT data FROM contents"))
