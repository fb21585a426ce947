"""Keeps other processes from discarding a write-ahead log that this one is still using.

SQLite tells them that it is there with two POSIX locks. A process loses all its POSIX locks on a file
when it closes any descriptor of that file, as a tool does that merely reads every file in a folder.
The next process to close the store would then delete the log, and later commits here would be lost.
Linux has locks that belong to one descriptor alone, so the same two are taken again in that way.
"""

import os
import struct
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from sqlite3 import Connection
from typing import BinaryIO

# By suffix, the start and length of each lock, from SQLite's file format.
_LOCKS = {"": (0x40000002, 510), "-shm": (128, 1)}


@dataclass
class Guard:
    """One for all connections to a file in a process, since closing its descriptors would hurt the others."""

    key: tuple[int, ...]
    """With the file's inode, since its folder may be moved and another file made in its place."""
    users: int = 0
    descriptors: dict[str, int] = field(default_factory=dict)
    raw: BinaryIO | None = None
    raw_lock: threading.Lock = field(default_factory=threading.Lock)

    @classmethod
    def enter(cls, path: Path) -> "Guard":
        """Before the file is opened. Creates it, if need be, for its owner's eyes only."""
        with _lock:
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                os.close(os.open(path, os.O_CREAT | os.O_RDONLY, 0o600))
            key = _key_of(path.stat())
            guard = _guards.setdefault(key, cls(key))
            guard.users += 1
            return guard

    def hold_locks(self, path: Path) -> None:
        """Once SQLite has opened the log."""
        with _lock:
            for suffix in _LOCKS if sys.platform == "linux" else ():
                # Not every file system has these locks. `Database.check` then still notices the harm.
                with suppress(OSError):
                    if suffix not in self.descriptors:
                        self.descriptors[suffix] = os.open(f"{path}{suffix}", os.O_RDONLY)
                    _set_lock(self.descriptors[suffix], suffix, held=True)

    @contextmanager
    def raw_file(self, path: Path, *, waits: bool = True) -> Iterator[BinaryIO]:
        """The file's bytes, for one thread at a time. It stays open until the last connection has left."""
        if not self.raw_lock.acquire(blocking=waits):
            raise BlockingIOError
        try:
            self.raw = self.raw or path.open("r+b", buffering=0)
            if _key_of(os.fstat(self.raw.fileno())) != self.key:
                raise OSError("it was replaced while it was open")
            yield self.raw
        finally:
            self.raw_lock.release()

    def leave(self, db: Connection | None) -> None:
        """Closes `db`. The last to leave lets go first, so that SQLite can fold the log in and remove it."""
        with _lock:
            self.users -= 1
            left = Guard(()) if self.users else _guards.pop(self.key)
            for suffix, descriptor in left.descriptors.items():
                with suppress(OSError):
                    _set_lock(descriptor, suffix, held=False)
            if db:
                db.close()
            for descriptor in left.descriptors.values():
                os.close(descriptor)
            if left.raw:
                left.raw.close()


_guards: dict[tuple[int, ...], Guard] = {}
_lock = threading.Lock()


def _key_of(status: os.stat_result) -> tuple[int, ...]:
    return os.getpid(), status.st_dev, status.st_ino


def _set_lock(descriptor: int, suffix: str, *, held: bool) -> None:
    if sys.platform == "linux":
        import fcntl

        kind = fcntl.F_RDLCK if held else fcntl.F_UNLCK
        fcntl.fcntl(
            descriptor, fcntl.F_OFD_SETLK, struct.pack("hhqqi0q", kind, os.SEEK_SET, *_LOCKS[suffix], 0)
        )
