"""What the journal's store and the memory's have in common."""

import asyncio
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from iris_disk.claiming import claim_database
from iris_domain.errors import IrisStoreError
from iris_domain.ports.store import StorageInfo
from iris_domain.values import digest_of
from iris_sqlite.connection import Database, store_error
from iris_sqlite.schema import Schema
from iris_sqlite.worker import Operation, Worker

T = TypeVar("T")


class DatabaseFile:
    """The file is opened at the first use, and created at the first write. Processes may share it."""

    def __init__(self, path: str | os.PathLike[str], schema: Schema, busy_timeout_seconds: float) -> None:
        self._path = Path(path).expanduser().resolve()
        self._schema, self._busy_seconds = schema, busy_timeout_seconds
        self._worker: Worker | None = None

    @property
    def info(self) -> StorageInfo:
        source_id = f"sqlite:{digest_of(os.fsencode(self._path))[:16]}"
        return StorageInfo(backend="sqlite", source_id=source_id, path=str(self._path))

    async def aclose(self) -> None:
        """Finish what was submitted, and let go of the file. A later call opens it again."""
        worker, self._worker = self._worker, None
        if worker:
            await worker.leave()

    async def back_up(self, target: Path) -> bool:
        """Copy it as it is at one instant, while others go on writing. False if there is nothing yet."""
        if exists := self._path.exists():
            await asyncio.to_thread(self._copy_to, target)
        return exists

    def _copy_to(self, target: Path) -> None:
        try:
            claim_database(target)
            with (
                closing(Database(self._path, self._schema, self._busy_seconds)) as source,
                os.fdopen(os.open(target, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600), "wb") as copy,
            ):
                source.check().execute("VACUUM INTO ?", (os.fspath(target),))
                os.fsync(copy.fileno())
        except (sqlite3.Error, OSError) as error:
            cause = getattr(error, "strerror", None) or error
            raise IrisStoreError(f"{self._path} can't be copied to {target}: {cause}.") from None

    async def _scrub(self) -> None:
        """Afterwards, what has been deleted is in none of the files."""
        from iris_sqlite.scrubbing import scrub

        try:
            await asyncio.to_thread(scrub, self._path, self._schema, self._busy_seconds, self._joined().turn)
        except (sqlite3.Error, OSError) as error:
            raise store_error(error, self._path, self._busy_seconds) from None

    async def _run(self, operation: Operation[T], *, writes: bool = False) -> T:
        return await self._joined().submit(operation, writes=writes)

    def _joined(self) -> Worker:
        self._worker = self._worker or Worker.join(self._path, self._schema, self._busy_seconds)
        return self._worker
