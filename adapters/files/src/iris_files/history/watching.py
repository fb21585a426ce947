"""Linux's inotify says which folders a call has touched, which spares the look after it most of its work.

The kernel queues an event before the write returns, so nothing is waited for. The look before a call never
relies on it: an edit that it missed there could be lost by an undo.
"""

import ctypes
import os
import struct
import sys
from contextlib import suppress
from pathlib import Path

import psutil

# Editors and dev servers draw on the same allowance. Further folders are looked at in the usual way.
MAX_WATCHES = 4000
# On others, another machine may write unseen.
_LOCAL = {"btrfs", "ext2", "ext3", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs"}
# From <linux/inotify.h>: all that changes a folder or its entries, IN_ONLYDIR and IN_DONT_FOLLOW.
_MASK = 0x0FCE | 0x0100_0000 | 0x0200_0000
_WATCH_ENDED, _OVERFLOW = 0x8000, 0x4000
_EVENT = struct.Struct("iIII")


class Watcher:
    """Where there is no inotify, it watches nothing."""

    def __init__(self, root: Path) -> None:
        self._descriptor, self._watches = -1, set[int]()
        if sys.platform == "linux":
            with suppress(OSError, AttributeError):
                if _is_local(root):
                    self._libc = ctypes.CDLL(None)
                    self._descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)

    def watch(self, folder: str) -> int | None:
        """The number by which `untouched` names it."""
        if self._descriptor < 0 or len(self._watches) >= MAX_WATCHES:
            return None
        if (watch := self._libc.inotify_add_watch(self._descriptor, os.fsencode(folder), _MASK)) < 0:
            return None
        self._watches.add(watch)
        return int(watch)

    def untouched(self) -> set[int]:
        """The watches in whose folders nothing has happened since this was last asked."""
        quiet = set(self._watches)
        with suppress(BlockingIOError):
            # The kernel's queue holds 16,384 events. Something that keeps filling it is not waited for.
            for _ in range(64 if quiet else 0):
                events, at = os.read(self._descriptor, 65_536), 0
                while at < len(events):
                    watch, mask, _, length = _EVENT.unpack_from(events, at)
                    at += _EVENT.size + length
                    quiet.discard(watch)
                    if mask & _WATCH_ENDED:
                        self._watches.discard(watch)
                    if mask & _OVERFLOW:
                        quiet.clear()
            quiet.clear()
        return quiet

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
        self._descriptor, self._watches = -1, set()


def _is_local(root: Path) -> bool:
    kinds = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    own = next((kinds[folder] for folder in (root, *root.parents) if folder in kinds), "")
    return _LOCAL.issuperset([own, *(kind for place, kind in kinds.items() if place.is_relative_to(root))])
