"""The tables, and the steps that bring an older file up to them."""

import sqlite3
from collections.abc import Callable
from typing import NamedTuple

from iris_domain.errors import IrisStoreError
from iris_domain.state_files import JOURNAL_MARK
from iris_sqlite import stale_pages

Step = str | Callable[[sqlite3.Connection], None]
"""A statement, or work that SQL can't do."""


class Schema(NamedTuple):
    mark: bytes
    """Four bytes, as the file's application id."""
    setting: str
    migrations: tuple[tuple[Step, ...], ...]


# Entry N takes a database from version N to N + 1. Add entries; never change one.
MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE sessions (
            id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE,
            lease_holder TEXT, lease_epoch INTEGER, lease_ttl REAL, lease_ends REAL)""",
        # `place` is the session's id times 2³², plus the sequence. With no index, a commit writes one page.
        """CREATE TABLE records (
            place INTEGER PRIMARY KEY,
            id TEXT NOT NULL, kind TEXT NOT NULL, version INTEGER NOT NULL, data BLOB NOT NULL)""",
        """CREATE TABLE runs (
            position INTEGER PRIMARY KEY, run_id TEXT NOT NULL UNIQUE, session_id TEXT NOT NULL,
            phase TEXT NOT NULL, created_at TEXT NOT NULL, after_version INTEGER NOT NULL,
            summary BLOB NOT NULL)""",
        "CREATE INDEX runs_by_session ON runs (session_id)",
        "CREATE INDEX runs_by_phase ON runs (phase)",
        "CREATE TABLE blobs (id INTEGER PRIMARY KEY, digest TEXT NOT NULL UNIQUE, data BLOB NOT NULL)",
        """CREATE TABLE blob_uses (
            session INTEGER NOT NULL, blob INTEGER NOT NULL, PRIMARY KEY (session, blob)) WITHOUT ROWID""",
        "CREATE INDEX blob_uses_by_blob ON blob_uses (blob)",
        """CREATE TABLE checkpoints (
            session INTEGER PRIMARY KEY, journal_version INTEGER NOT NULL,
            format_version INTEGER NOT NULL, data BLOB NOT NULL)""",
    ),
    (
        "ALTER TABLE runs ADD COLUMN owner TEXT",
        "CREATE INDEX runs_by_owner ON runs (owner) WHERE owner IS NOT NULL",
        "CREATE INDEX runs_by_owner_and_phase ON runs (owner, phase) WHERE owner IS NOT NULL",
    ),
    (
        """CREATE TABLE search_entries (
            session INTEGER PRIMARY KEY, version INTEGER NOT NULL, last_record_id TEXT NOT NULL, owner TEXT,
            is_subagents INTEGER NOT NULL, opening TEXT NOT NULL, title TEXT NOT NULL,
            words TEXT NOT NULL, title_words TEXT NOT NULL)""",
        # So that it is erased by an older Iris too, if one still has the file open.
        """CREATE TRIGGER erase_search_entry AFTER DELETE ON sessions
            BEGIN DELETE FROM search_entries WHERE session = old.id; END""",
    ),
    stale_pages.TABLES,
)


def journal_schema() -> Schema:
    return Schema(JOURNAL_MARK, "session.path", MIGRATIONS)


def stored_version(db: sqlite3.Connection, name: str, schema: Schema) -> int:
    """Only reads. Raises for a file that this code must not touch."""
    application, version, tables = db.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if application != int.from_bytes(schema.mark) and (application or version or tables):
        raise IrisStoreError(f"{name} is another program's database. Choose another {schema.setting}.")
    if version > len(schema.migrations):
        raise IrisStoreError(
            f"{name} was written by a newer Iris (schema {version}; this one reads up to "
            f"{len(schema.migrations)}). Upgrade Iris. The file was left as it is."
        )
    return int(version)


def migrate(db: sqlite3.Connection, name: str, schema: Schema) -> None:
    if stored_version(db, name, schema) == len(schema.migrations):
        return
    with db:
        db.execute("BEGIN IMMEDIATE")
        # Read again under the lock: another process may have just done the work.
        for steps in schema.migrations[stored_version(db, name, schema) :]:
            for step in steps:
                if isinstance(step, str):
                    db.execute(step)
                else:
                    step(db)
        db.execute(f"PRAGMA application_id = {int.from_bytes(schema.mark)}")
        db.execute(f"PRAGMA user_version = {len(schema.migrations)}")
