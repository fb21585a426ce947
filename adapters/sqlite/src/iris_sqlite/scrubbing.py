"""Getting deleted text out of a database's files, while others go on using it."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from pathlib import Path

from iris_disk.sqlite_gaps import Gaps
from iris_domain.errors import IrisStoreError
from iris_sqlite.checkpoints import fold_the_log_in
from iris_sqlite.connection import Database
from iris_sqlite.schema import Schema

_LOG_HEADER_BYTES, _FRAME_HEADER_BYTES = 32, 24
# Writers wait this long at most, at each try.
_PATIENCE_SECONDS = 0.05
_PAGES_AT_ONCE = 2000


def scrub(path: Path, schema: Schema, busy_seconds: float, turn: AbstractContextManager[object]) -> None:
    """`turn` keeps this process's writer out, which under load would never leave SQLite's lock free."""
    with (
        closing(Database(path, schema, busy_seconds)) as writing,
        closing(Database(path, schema, busy_seconds)) as reading,
        writing.guard.raw_file(path) as file,
    ):
        writing.check().execute("PRAGMA journal_size_limit = 0")
        scrubber = _Scrubber(path, Gaps(file), reading.check(), writing.check(), turn)
        # A long reader makes either fail, and the first finds that out at no cost.
        _keep_trying(lambda: scrubber.empty_the_log() and scrubber.clear_gaps(), path, busy_seconds)
        os.fsync(file.fileno())
        _keep_trying(scrubber.empty_the_log, path, busy_seconds)


@dataclass(frozen=True)
class _Scrubber:
    path: Path
    gaps: Gaps
    reader: sqlite3.Connection
    writer: sqlite3.Connection
    turn: AbstractContextManager[object]

    def empty_the_log(self) -> bool:
        """The first commit after a whole checkpoint begins the log again, with a new salt, and cuts it."""
        with self.turn:
            with self.writer:
                self.writer.execute("BEGIN IMMEDIATE")
                if not self._fold_the_log_in():
                    return False
                salts = {salt for _, salt in self._frames()}
            self._commit_nothing_new()
            return salts.isdisjoint(salt for _, salt in self._frames())

    def clear_gaps(self) -> bool:
        with self.reader:
            self._keep_the_log()
            pages = sorted(self.gaps.find())
            for start in range(0, len(pages) + 1, _PAGES_AT_ONCE):
                if start:
                    time.sleep(_PATIENCE_SECONDS)
                if not self._clear(pages[start : start + _PAGES_AT_ONCE]):
                    return False
        return True

    def _keep_the_log(self) -> None:
        """A page can change its number. While this read is open, the log lists each that has changed."""
        self.reader.execute("BEGIN")
        self.reader.execute("PRAGMA user_version").fetchone()

    def _clear(self, pages: list[int]) -> bool:
        with self.turn, self.writer:
            self.writer.execute("BEGIN IMMEDIATE")
            changed = {page for page, _ in self._frames()}
            self.reader.rollback()
            # With the whole log in the file, and no other writer, nobody has anything to write to the file.
            if not self._fold_the_log_in():
                return False
            self.gaps.clear([*pages, *changed])
            self._keep_the_log()
            # Any commit makes the other connections drop their caches, which hold the pages as they were.
            self._commit_nothing_new()
        return True

    def _commit_nothing_new(self) -> None:
        # The id never changes, where the version may have since it was read.
        (mark,) = self.writer.execute("PRAGMA application_id").fetchone()
        self.writer.execute(f"PRAGMA application_id = {mark}")

    def _fold_the_log_in(self) -> bool:
        give_up_at = time.monotonic() + _PATIENCE_SECONDS
        while not fold_the_log_in(self.reader):
            if time.monotonic() > give_up_at:
                return False
            time.sleep(0.001)
        return True

    def _frames(self) -> Iterator[tuple[int, bytes]]:
        """The page and the salt of each in the log's file, whether it still counts or not."""
        with Path(f"{self.path}-wal").open("rb", buffering=0) as log:
            for offset in range(_LOG_HEADER_BYTES, log.seek(0, 2), _FRAME_HEADER_BYTES + self.gaps.page_size):
                log.seek(offset)
                header = log.read(_FRAME_HEADER_BYTES)
                yield int.from_bytes(header[:4]), header[8:16]


def _keep_trying(attempt: Callable[[], bool], path: Path, busy_seconds: float) -> None:
    give_up_at, pause = time.monotonic() + busy_seconds, _PATIENCE_SECONDS / 2
    while not attempt():
        if time.monotonic() > give_up_at:
            raise IrisStoreError(
                f"It is deleted, but a reader of {path} keeps its text in the files. "
                "Delete it again when that reader has finished."
            )
        time.sleep(pause := min(2 * pause, 1.0))
