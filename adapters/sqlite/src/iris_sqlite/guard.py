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
class _Guard:
    """One for all connections to a file in a process, since closing its descriptors would hurt the others."""

    users: int = 0
    descriptors: dict[str, int] = field(default_factory=dict)
    raw: BinaryIO | None = None
    raw_lock: threading.Lock = field(default_factory=threading.Lock)


_guards: dict[tuple[int, Path], _Guard] = {}
_lock = threading.Lock()


def enter(path: Path) -> None:
    """Before the file is opened. Creates it, if need be, for its owner's eyes only."""
    with _lock:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            os.close(os.open(path, os.O_CREAT | os.O_RDONLY, 0o600))
        _guards.setdefault((os.getpid(), path), _Guard()).users += 1


def hold_locks(path: Path) -> None:
    """Once SQLite has opened the log."""
    with _lock:
        descriptors = _guards[os.getpid(), path].descriptors
        for suffix in _LOCKS if sys.platform == "linux" else ():
            # Not every file system has these locks. `Database.check` then still notices the harm.
            with suppress(OSError):
                if suffix not in descriptors:
                    descriptors[suffix] = os.open(f"{path}{suffix}", os.O_RDONLY)
                _set_lock(descriptors[suffix], suffix, held=True)


@contextmanager
def raw_file(path: Path) -> Iterator[BinaryIO]:
    """The file's bytes, for one thread at a time. It stays open until the last connection has left."""
    guard = _guards[os.getpid(), path]
    with guard.raw_lock:
        guard.raw = guard.raw or path.open("r+b", buffering=0)
        yield guard.raw


def leave(path: Path, db: Connection | None) -> None:
    """Closes `db`. The last to leave lets go first, so that SQLite can fold the log in and remove it."""
    key = (os.getpid(), path)
    with _lock:
        _guards[key].users -= 1
        left = _Guard() if _guards[key].users else _guards.pop(key)
        for suffix, descriptor in left.descriptors.items():
            with suppress(OSError):
                _set_lock(descriptor, suffix, held=False)
        if db:
            db.close()
        for descriptor in left.descriptors.values():
            os.close(descriptor)
        if left.raw:
            left.raw.close()


def _set_lock(descriptor: int, suffix: str, *, held: bool) -> None:
    if sys.platform == "linux":
        import fcntl

        kind = fcntl.F_RDLCK if held else fcntl.F_UNLCK
        fcntl.fcntl(
            descriptor, fcntl.F_OFD_SETLK, struct.pack("hhqqi0q", kind, os.SEEK_SET, *_LOCKS[suffix], 0)
        )
