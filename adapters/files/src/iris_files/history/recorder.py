"""Looks at the workspace, keeps what is new, and says whose each change is.

All processes share one picture of the workspace, and look at the start and the end of each call. So a change
was made while a known set of calls was open: with none it is a person's, and with several it is unsure.
"""

import os
import time
from collections.abc import Set

from iris_domain.ports.workspace_history import FileState, Kind
from iris_domain.values import digest_of
from iris_files.history.database import Database
from iris_files.history.disk_files import mode_of, read_bytes, version_mark
from iris_files.history.scope import Scope, other_excludes
from iris_files.history.tree import IGNORED, Entry, Sighting, Tree, kind_of, signature_of
from iris_files.history.watching import Watcher
from iris_files.walking import with_slash
from iris_files.workspace import Workspace

MAX_FILE_MB = 20
_SECRET = "it may hold secrets, so it was not kept"
_NO_ROOM = "there was no room to keep it within session.rewind_max_mb"


class Recorder:
    def __init__(self, workspace: Workspace, max_bytes: int) -> None:
        self._workspace, self._root = workspace, with_slash(workspace.root)
        # The other half is for what runs have changed.
        self._max_copy_bytes = max_bytes // 2
        self._excludes = other_excludes(workspace.root)
        self._watcher = Watcher(workspace.root)
        self._version: str | None = None
        self.tree = Tree(self._root, ())

    def close(self) -> None:
        self._watcher.close()

    def forget(self) -> None:
        """After a transaction that failed."""
        self._version = None

    def look(self, database: Database, recordings: Set[int], *, is_unsure: bool, ends_a_call: bool) -> None:
        """What has changed goes to these recordings."""
        if self._version is None or self._version != database.version():
            self.tree, self._version = Tree(self._root, database.entries()), database.version()
        scope, began = Scope(self._workspace, self._excludes), time.time_ns()
        untouched = self._watcher.untouched()
        sightings = self.tree.look(scope, self._watcher, untouched if ends_a_call else None)
        if ends_a_call and any(map(_has_other_names, sightings)):
            self.tree = Tree(self._root, database.entries())
            sightings = self.tree.look(scope, self._watcher, None)
        # Removals make room. Then the small files, so that as many as can be are kept.
        sightings.sort(key=_turn)
        for seen in sightings:
            # Its own old version doesn't count against a file.
            room = self._max_copy_bytes - self.tree.kept_bytes
            room += seen.old.size if seen.old and not seen.old.unkept else 0
            entry = Entry(IGNORED) if seen.is_ignored else None
            if seen.status:
                state = self._state(database, scope, seen, seen.status, room)
                entry = Entry(state, signature_of(seen.status, began))
            self.tree.put(seen.path, entry)
            database.put_entry(seen.path, entry)
            # Such as a tool's cache, which ignores itself.
            is_litter = seen.old is None and self.tree.holds_only_the_ignored(seen.path)
            if seen.is_news and not is_litter and seen.old != (new := entry.state if entry else None):
                for recording in recordings:
                    database.add_change(recording, seen.path, seen.old, new, is_unsure=is_unsure)
        if sightings:
            database.release(seen.old.digest for seen in sightings if seen.old)
            database.make_room()
            self._version = database.new_version()

    def _state(
        self, database: Database, scope: Scope, seen: Sighting, status: os.stat_result, room: int
    ) -> FileState:
        kind, mode, path = kind_of(status), mode_of(status), self._root + seen.path
        if kind is Kind.FOLDER:
            return FileState(kind, mode)
        unkept = FileState(kind, mode, version_mark(status), status.st_size)
        if seen.old and (seen.old.kind, seen.old.digest) == (kind, unkept.digest):
            return seen.old._replace(mode=mode)
        if kind is Kind.FILE and scope.is_secret(path):
            return unkept._replace(unkept=_SECRET)
        if status.st_size > MAX_FILE_MB * 10**6:
            return unkept._replace(unkept=f"it is over {MAX_FILE_MB} MB, so it was not kept")
        if status.st_size > room:
            return unkept._replace(unkept=_NO_ROOM)
        try:
            data = read_bytes(path, status)
        except OSError as error:
            return unkept._replace(unkept=f"it could not be read: {error.strerror}")
        if scope.holds_secrets(data):
            return unkept._replace(unkept=_SECRET)
        if not database.keep(digest := digest_of(data), data):
            return unkept._replace(unkept=_NO_ROOM)
        return FileState(kind, mode, digest, len(data))


def _has_other_names(seen: Sighting) -> bool:
    """A write through one hard link is not reported for the others."""
    return seen.status is not None and kind_of(seen.status) is Kind.FILE and seen.status.st_nlink > 1


def _turn(seen: Sighting) -> tuple[int, int]:
    if seen.status is None:
        return 0, 0
    # A new folder is judged by what it holds.
    return (2, -len(seen.path)) if kind_of(seen.status) is Kind.FOLDER else (1, seen.status.st_size)
