"""Opening the file, and putting SQLite's failures into words."""

import os
import sqlite3
import time
from pathlib import Path

from iris_domain.errors import IrisStoreError
from iris_sqlite.guard import Guard
from iris_sqlite.schema import Schema, migrate, stored_version

# A log of 4 MB, the default, would dwarf most conversations.
LOG_BYTES = 2**18
_PRAGMAS = (
    "synchronous = FULL",
    # macOS's plain fsync doesn't reach the disk.
    "fullfsync = ON",
    # Deleted text is overwritten.
    "secure_delete = ON",
    # See `iris_sqlite.checkpoints`.
    "wal_autocheckpoint = 0",
    f"journal_size_limit = {LOG_BYTES}",
)
_READ_ONLY = "is read-only, or its folder is."
# Closing one of these would copy its stale log over what others have written since.
_abandoned: list[sqlite3.Connection] = []


class Database:
    def __init__(self, path: Path, schema: Schema, busy_seconds: float) -> None:
        self.guard, db = Guard.enter(path), None
        try:
            may_write = os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)
            address = path.as_uri() + ("" if may_write else _read_only_options(path))
            db = sqlite3.connect(address, timeout=busy_seconds, isolation_level=None, uri=True)
            stored_version(db, str(path), schema)
            if may_write:
                _use_write_ahead_log(db, busy_seconds)
                for pragma in _PRAGMAS:
                    db.execute(f"PRAGMA {pragma}")
                migrate(db, str(path), schema)
            self.guard.hold_locks(path)
        except BaseException:
            self.guard.leave(db)
            raise
        self._path, self._db, self._log, self._may_write = path, db, f"{path}-wal", may_write
        self.log_bytes = 0
        """When it was last checked."""
        self._log_inode = self._current_log_inode()

    @property
    def is_current(self) -> bool:
        """Whether what the connection writes still reaches anyone else."""
        return self._current_log_inode() == self._log_inode

    def check(self) -> sqlite3.Connection:
        if not self.is_current:
            raise IrisStoreError(
                f"The store {self._path} had its files removed or replaced while it was open."
            )
        return self._db

    def require_the_right_to_write(self) -> None:
        """SQLite says so only at the first change, and a file that couldn't be migrated fails before that."""
        if not self._may_write:
            raise IrisStoreError(f"The store {self._path} {_READ_ONLY}")

    def close(self) -> None:
        is_current = self.is_current
        if not is_current:
            _abandoned.append(self._db)
        self.guard.leave(self._db if is_current else None)

    def _current_log_inode(self) -> int | None:
        try:
            status = os.stat(self._log)  # noqa: PTH116 - at each commit
        except OSError:
            return None
        self.log_bytes = status.st_size
        return status.st_ino


def _read_only_options(path: Path) -> str:
    """With no log there is no writer. If one comes, its log shows, and `Database.check` refuses to go on."""
    return "?mode=ro" if Path(f"{path}-wal").exists() else "?mode=ro&immutable=1"


def connect_to_nothing(schema: Schema) -> sqlite3.Connection:
    """An empty database, so that reading a store that doesn't exist yet creates no file."""
    db = sqlite3.connect(":memory:", isolation_level=None)
    migrate(db, ":memory:", schema)
    return db


def _use_write_ahead_log(db: sqlite3.Connection, busy_seconds: float) -> None:
    # This one statement can report a lock without waiting for it.
    give_up_at = time.monotonic() + busy_seconds
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if _primary_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > give_up_at:
                raise
            time.sleep(0.01)


def _primary_code(error: Exception) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def store_error(error: Exception, path: Path, busy_seconds: float) -> IrisStoreError:
    match _primary_code(error):
        case sqlite3.SQLITE_BUSY:
            problem = f"stayed locked by another process for {busy_seconds:g} s."
        case sqlite3.SQLITE_NOTADB | sqlite3.SQLITE_CORRUPT:
            problem = f"is damaged, or is not a database ({error}). It was left as it is."
        case sqlite3.SQLITE_READONLY:
            problem = _READ_ONLY
        case sqlite3.SQLITE_FULL:
            problem = "can't be written, because the disk is full."
        case _ if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_IOERR_SHMSIZE:
            problem = "can't be used, because the disk has no room for the index of its log."
        case _:
            problem = f"can't be used: {getattr(error, 'strerror', None) or error}."
    return IrisStoreError(f"The store {path} {problem}")
