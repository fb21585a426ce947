"""Getting deleted text out of a database's files, while others go on using it."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from iris_disk.sqlite_gaps import Gaps
from iris_domain.errors import IrisStoreError
from iris_sqlite import stale_pages
from iris_sqlite.checkpoints import fold_the_log_in
from iris_sqlite.connection import Database
from iris_sqlite.log_file import frames_from_the_last
from iris_sqlite.schema import Schema

# Writers wait this long at most, at each try.
_PATIENCE_SECONDS = 0.05


def scrub(path: Path, schema: Schema, busy_seconds: float, turn: AbstractContextManager[object]) -> None:
    """`turn` keeps this process's writer out, which under load would never leave SQLite's lock free."""
    with (
        closing(Database(path, schema, busy_seconds)) as writing,
        closing(Database(path, schema, busy_seconds)) as reading,
        writing.guard.raw_file(path) as file,
    ):
        writing.check().execute("PRAGMA journal_size_limit = 0")
        scrubber = _Scrubber(path, file, reading.check(), writing.check(), turn)
        for step in (scrubber.clear_gaps, scrubber.empty_the_log):
            _keep_trying(step, path, busy_seconds)


@dataclass(frozen=True)
class _Scrubber:
    path: Path
    file: BinaryIO
    reader: sqlite3.Connection
    writer: sqlite3.Connection
    turn: AbstractContextManager[object]

    def clear_gaps(self) -> bool:
        while True:
            with self.turn, self._commit():
                if not self._fold_the_log_in():
                    return False
                # The commit makes the other connections drop their caches, which hold the pages as they were.
                was_all = stale_pages.clear_some(self.writer, self.file)
                miss = stale_pages.last_miss(self.writer)
            if miss:
                if not self._read_the_whole_file(miss):
                    return False
            elif was_all:
                return True
            time.sleep(_PATIENCE_SECONDS / 5)

    def empty_the_log(self) -> bool:
        """The first commit after a whole checkpoint begins the log again, with a new salt, and cuts it."""
        with self.turn:
            with self.writer:
                self.writer.execute("BEGIN IMMEDIATE")
                if not stale_pages.is_review_due(self.writer):
                    stale_pages.review_the_log(self.writer, self.path, is_next_due=True)
                    self.writer.commit()
                    self.writer.execute("BEGIN IMMEDIATE")
                if not self._fold_the_log_in():
                    return False
                salts = self._salts()
            with self._commit():
                pass
            return salts.isdisjoint(self._salts())

    def _read_the_whole_file(self, miss: bytes) -> bool:
        with self.reader:
            # While this read is open, no other program can make the log go unread again.
            self.reader.execute("BEGIN")
            self.reader.execute("PRAGMA user_version").fetchone()
            pages = Gaps(self.file).find()
            with self.turn, self._commit():
                stale_pages.make_up_for(self.writer, miss, pages)
                return stale_pages.last_miss(self.writer) is None

    @contextmanager
    def _commit(self) -> Iterator[None]:
        with self.writer:
            self.writer.execute("BEGIN IMMEDIATE")
            stale_pages.review_the_log(self.writer, self.path, is_next_due=True)
            yield

    def _fold_the_log_in(self) -> bool:
        give_up_at = time.monotonic() + _PATIENCE_SECONDS
        while not fold_the_log_in(self.reader):
            if time.monotonic() > give_up_at:
                return False
            time.sleep(0.001)
        return True

    def _salts(self) -> set[bytes]:
        return {frame.salt for frame in frames_from_the_last(self.path)}


def _keep_trying(attempt: Callable[[], bool], path: Path, busy_seconds: float) -> None:
    give_up_at, pause = time.monotonic() + busy_seconds, _PATIENCE_SECONDS / 2
    while not attempt():
        if time.monotonic() > give_up_at:
            raise IrisStoreError(
                f"It is deleted, but a reader of {path} keeps its text in the files. "
                "Delete it again when that reader has finished."
            )
        time.sleep(pause := min(2 * pause, 1.0))
