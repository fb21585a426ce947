"""Finds all that a sandbox must hide in a workspace, at a cost that doesn't grow with its size."""

import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from iris_disk.claiming import claimed
from iris_disk.private_files import is_secret_file, real_path
from iris_domain.secret_files import Exemption, has_secret_name, may_be_private_key
from iris_domain.state_files import MARKER, STATE_FOLDER

FOLDERS_PER_LOOK = 1000
# Large, and not the user's own. The keys in installed packages are test data.
_NOT_ENTERED = {".git", "node_modules", "site-packages", "__pycache__"}
# A change within the same tick of the file system's clock leaves a folder's time as it was.
_TICK_NS = 2_000_000_000


class _Listing(NamedTuple):
    changed_at: int | None
    folders: frozenset[str]
    suspects: list[str]


class Survey:
    def __init__(self, root: Path, exemptions: Sequence[Exemption] = ()) -> None:
        self._root, self._exemptions = root, exemptions
        self._listings: dict[Path, _Listing] = {}
        self._by_depth: list[Path] = []
        self._next = 0
        self._lock = threading.Lock()
        self.found: frozenset[Path] = frozenset()
        """Real paths. It only grows, or a command could uncover a file by removing the link that names it."""

    def look(self, *, everywhere: bool = False) -> None:
        """At the top folders, at a share of the deeper ones in turn, and at all that are new in those."""
        with self._lock:
            known, most = self._by_depth, FOLDERS_PER_LOOK
            self._next = self._next + most if self._next + most < len(known) else most
            due = known if everywhere else known[:most] + known[self._next : self._next + most]
            pending, found, has_changed = list(due or [self._root]), set[Path](), not known
            while pending:
                folder = pending.pop()
                before = self._listings.get(folder)
                if (listing := _list(folder, before)) is None:
                    self._listings.pop(folder, None)
                    has_changed = True
                    continue
                self._listings[folder] = listing
                has_changed |= before is None
                if listing is not before:
                    pending += (
                        folder / name for name in listing.folders if folder / name not in self._listings
                    )
                for name in listing.suspects:
                    found.update(self._to_hide(folder / name))
            if has_changed:
                self._by_depth = sorted(self._listings, key=lambda folder: len(folder.parts))
            self.found |= found - {self._root}

    def _to_hide(self, path: Path) -> list[Path]:
        if path.name == MARKER:
            state = [path.parent / name for name in claimed(path.parent)]
            state = [entry for entry in state if entry.parent == path.parent and os.path.lexists(entry)]
            # SQLite keeps making and deleting files, so only hiding their folder hides them for certain.
            return state and ([path, *state] if path.parent == self._root else [path.parent])
        is_private = path.name.casefold() == STATE_FOLDER or is_secret_file(path, self._exemptions)
        return [real_path(path)] if is_private else []


def _list(folder: Path, before: _Listing | None) -> _Listing | None:
    with suppress(OSError):
        status = folder.lstat()
        if before and before.changed_at == status.st_ctime_ns:
            return before
        if folder.is_symlink():
            return None
        is_settled = time.time_ns() - status.st_ctime_ns > _TICK_NS
        with os.scandir(folder) as entries:
            is_folder = {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}
        folders = frozenset(name for name in is_folder if is_folder[name]) - _NOT_ENTERED
        suspects = [name for name in is_folder if _is_suspect(folder.name, name)]
        return _Listing(status.st_ctime_ns if is_settled else None, folders, suspects)
    return None


def _is_suspect(folder: str, name: str) -> bool:
    is_state = name.casefold() in (MARKER, STATE_FOLDER)
    return is_state or has_secret_name(folder, name) or may_be_private_key(folder, name)
