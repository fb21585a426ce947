"""Folding the log into the file, which SQLite calls a checkpoint.

Up to version 3.51.2, a checkpoint that overlaps another connection's commit can lose that commit
(sqlite.org/wal.html#walresetbug). SQLite's own take no write lock. So they are off, and these hold it.
"""

import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from sqlite3 import Connection

from iris_sqlite import stale_pages
from iris_sqlite.connection import LOG_BYTES, Database

_COMMITS_IN_THE_LOG = 24
_CLOSING_WAIT_MILLISECONDS = 200
# Any more, and a deletion would pay for what others have written.
_STALE_PAGES = 256


def fold_the_log_in(db: Connection) -> bool:
    """Another connection of the caller's must hold the write lock. False if a reader kept a part back."""
    is_busy, frames, done = db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
    return bool(not is_busy and frames == done >= 0)


class LogKeeper:
    """Keeps a writer's log short, and has it reviewed before any of it is overwritten."""

    def __init__(self, writer: Database, path: Path, open_another: Callable[[], Database]) -> None:
        writer.require_the_right_to_write()
        self._writer, self._path, self._open_another = writer, path, open_another
        self._other: Database | None = None
        self._commits = 0

    def begin_writing(self, db: Connection) -> None:
        """One commit makes a review due, and the next, of whichever process, folds the log in."""
        db.execute("BEGIN IMMEDIATE")
        self._commits += 1
        if stale_pages.is_review_due(db):
            self._commits = 0
            if self._writer.log_bytes and self._fold_the_log_in():
                # Only a new transaction can begin the log again.
                db.rollback()
                db.execute("BEGIN IMMEDIATE")
            self._review(db, is_next_due=False)
        elif self._commits >= _COMMITS_IN_THE_LOG or self._writer.log_bytes > LOG_BYTES:
            self._review(db, is_next_due=True)

    def close(self) -> None:
        """The last to close removes the log. If this review fails, a deletion only takes longer."""
        with suppress(Exception), self._writer.check() as db:
            db.execute(f"PRAGMA busy_timeout = {_CLOSING_WAIT_MILLISECONDS}")
            db.execute("BEGIN IMMEDIATE")
            stale_pages.review_the_log(db, self._path, closes=True)
        if self._other:
            self._other.close()

    def _review(self, db: Connection, *, is_next_due: bool) -> None:
        stale_pages.review_the_log(db, self._path, is_next_due=is_next_due)
        if stale_pages.count(db) >= _STALE_PAGES and self._fold_the_log_in():
            # If a deletion has the file, it clears them itself. If this fails, they stay on the list.
            with suppress(OSError), self._writer.guard.raw_file(self._path, waits=False) as file:
                stale_pages.clear_some(db, file)

    def _fold_the_log_in(self) -> bool:
        self._other = self._other or self._open_another()
        # As with SQLite's own, one that fails, as on a full disk, only leaves the log longer.
        with suppress(sqlite3.Error):
            return fold_the_log_in(self._other.check())
        return False
