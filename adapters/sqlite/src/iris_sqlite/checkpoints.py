"""Folding the log into the file, which SQLite calls a checkpoint.

Up to version 3.51.2, a checkpoint that overlaps another connection's commit can lose that commit
(sqlite.org/wal.html#walresetbug). SQLite's own take no write lock. So they are off, and these hold it.
"""

from sqlite3 import Connection


def fold_the_log_in(db: Connection) -> bool:
    """Another connection of the caller's must hold the write lock. False if a reader kept a part back."""
    is_busy, frames, done = db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
    return bool(not is_busy and frames == done >= 0)
