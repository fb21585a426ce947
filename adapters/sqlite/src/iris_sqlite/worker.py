"""The thread that owns a process's connection to a file. Writes that arrive together share one commit."""

import asyncio
import os
import sqlite3
import threading
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Protocol, TypeVar

from iris_disk.claiming import claim_database
from iris_domain.errors import IrisConflictError, IrisError, IrisStoreError
from iris_sqlite.checkpoints import LogKeeper
from iris_sqlite.connection import Database, connect_to_nothing, store_error
from iris_sqlite.schema import Schema, stored_version

T = TypeVar("T")
Operation = Callable[[sqlite3.Connection], T]

_MAX_BATCH = 256
_workers: dict[tuple[int, Path, Schema, float], "Worker"] = {}
_lock = threading.Lock()


class Run(Protocol):
    def __call__(self, operation: Operation[T], *, writes: bool = False) -> Awaitable[T]: ...


@dataclass(slots=True)
class _Job:
    operation: Operation[Any] | None
    """`None` only waits for the jobs before it."""
    writes: bool
    future: asyncio.Future[Any]
    closes: bool = False
    value: Any = None
    error: Exception | None = None


class Worker:
    """Serves one life of a connection. Jobs of one kind run in the order they came."""

    def __init__(self, path: Path, schema: Schema, busy_seconds: float) -> None:
        self._path, self._schema, self._busy_seconds = path, schema, busy_seconds
        self._key, self._users = (os.getpid(), path, schema, busy_seconds), 0
        self._db: Database | None = None
        self._open = partial(Database, path, schema, busy_seconds)
        self._log: LogKeeper | None = None
        self._has_new_user = False
        self.turn = threading.Lock()
        """Held while it writes."""
        self._jobs: SimpleQueue[_Job] = SimpleQueue()
        threading.Thread(target=self._serve, name="iris-sqlite", daemon=True).start()

    @property
    def has_lost_its_file(self) -> bool:
        return self._db is not None and not self._db.is_current

    @classmethod
    def join(cls, path: Path, schema: Schema, busy_seconds: float) -> "Worker":
        """With a connection each, a process's stores would sleep on each other's locks, and commit alone."""
        with _lock:
            worker = _workers.get((os.getpid(), path, schema, busy_seconds))
            if worker is None or worker.has_lost_its_file:
                worker = cls(path, schema, busy_seconds)
                _workers[worker._key] = worker
            worker._users += 1
            # Opening the file checks it for the first.
            worker._has_new_user = worker._users > 1
            return worker

    def leave(self) -> asyncio.Future[None]:
        """Done when all that was submitted is. The last to leave closes the connection."""
        future = self._new_future()
        with _lock:
            self._users -= 1
            if not self._users and _workers.get(self._key) is self:
                del _workers[self._key]
            self._jobs.put(_Job(None, False, future, closes=not self._users))
        return future

    def submit(self, operation: Operation[T], *, writes: bool = False) -> asyncio.Future[T]:
        """A write that raises `IrisConflictError` must do so before it changes anything."""
        future: asyncio.Future[T] = self._new_future()
        self._jobs.put(_Job(operation, writes, future))
        return future

    def _new_future(self) -> asyncio.Future[Any]:
        # A forked process has no such thread, and would wait for ever.
        if self._key[0] != os.getpid():
            raise IrisStoreError(
                f"The store {self._path} was opened before this process was forked. Start processes "
                "with spawn, or fork before the store's first use."
            )
        return asyncio.get_running_loop().create_future()

    def _serve(self) -> None:
        while True:
            batch = [self._jobs.get()]
            while len(batch) < _MAX_BATCH and not self._jobs.empty():
                batch.append(self._jobs.get())
            # Writes go first, so that a read sees every write that was submitted before it.
            if writes := [job for job in batch if job.writes]:
                with self.turn:
                    self._guarded(self._write, writes)
            for job in batch:
                if not job.writes:
                    self._guarded(self._read, [job])
            if batch[-1].closes:
                self._close()
            _deliver(batch)
            if batch[-1].closes:
                return

    def _guarded(self, work: Callable[[list[_Job]], None], jobs: list[_Job]) -> None:
        try:
            work(jobs)
        except Exception as error:
            for job in jobs:
                known = isinstance(error, IrisError)
                job.error = error if known else store_error(error, self._path, self._busy_seconds)

    def _write(self, jobs: list[_Job]) -> None:
        if not self._log:
            if self._path.exists():
                # It raises for another program's file, which must be left as it is.
                self._connection()
            claim_database(self._path)
        with self._connection() as db:
            assert self._db is not None
            self._log = self._log or LogKeeper(self._db, self._path, self._open)
            self._log.begin_writing(db)
            for job in jobs:
                try:
                    job.value = job.operation and job.operation(db)
                except IrisConflictError as error:
                    job.error = error

    def _close(self) -> None:
        if self._log:
            self._log.close()
        if self._db:
            self._db.close()

    def _read(self, jobs: list[_Job]) -> None:
        (job,) = jobs
        if job.operation is None:
            return
        if self._db or self._path.exists():
            job.value = job.operation(self._connection())
        else:
            with closing(connect_to_nothing(self._schema)) as empty:
                job.value = job.operation(empty)

    def _connection(self) -> sqlite3.Connection:
        self._db = self._db or self._open()
        db = self._db.check()
        if self._has_new_user:
            # A newer Iris may have migrated the file since it was opened.
            stored_version(db, str(self._path), self._schema)
            self._has_new_user = False
        return db


def _deliver(batch: list[_Job]) -> None:
    by_loop: dict[asyncio.AbstractEventLoop, list[_Job]] = {}
    for job in batch:
        by_loop.setdefault(job.future.get_loop(), []).append(job)
    for loop, jobs in by_loop.items():
        # A loop that has closed has nobody waiting.
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(_resolve, jobs)


def _resolve(jobs: list[_Job]) -> None:
    for job in jobs:
        if job.future.done():
            continue
        if job.error:
            job.future.set_exception(job.error)
        else:
            job.future.set_result(job.value)
