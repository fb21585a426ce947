"""The history's SQLite file: compressed contents, each workspace as last seen, and each run's changes."""

import json
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex

from iris_disk.sqlite_gaps import Gaps
from iris_domain.errors import IrisStoreError
from iris_domain.ports.workspace_history import FileState, Kind, RecordedChange, Recording, Standing
from iris_domain.state_files import REWIND_MARK
from iris_domain.values import digest_of
from iris_files.history.tree import IGNORED, Entry

_VERSION = 1
_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
BEGIN;
CREATE TABLE contents (digest TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE workspaces (workspace BLOB PRIMARY KEY, version TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE entries (
    workspace BLOB, path BLOB, digest TEXT, state TEXT, signature TEXT, PRIMARY KEY (workspace, path)
) WITHOUT ROWID;
CREATE INDEX entries_by_digest ON entries (digest);
CREATE TABLE recordings (
    id INTEGER PRIMARY KEY, key TEXT, workspace BLOB, session_id TEXT, is_dropped INTEGER DEFAULT 0,
    UNIQUE (key, workspace)
);
CREATE INDEX recordings_by_session ON recordings (session_id);
CREATE TABLE changes (
    id INTEGER PRIMARY KEY, recording INTEGER, path BLOB, old TEXT, new TEXT, old_digest TEXT,
    new_digest TEXT, is_unsure INTEGER, standing INTEGER
);
CREATE INDEX changes_by_path ON changes (recording, path);
CREATE INDEX changes_by_old ON changes (old_digest);
CREATE INDEX changes_by_new ON changes (new_digest);
CREATE TABLE calls (slot INTEGER PRIMARY KEY, workspace BLOB, recording INTEGER);
PRAGMA application_id = {int.from_bytes(REWIND_MARK)};
PRAGMA user_version = {_VERSION};
COMMIT;
"""


class Database:
    """One workspace's view of it. Its user holds the history's lock."""

    def __init__(self, path: Path, workspace: str, max_bytes: int) -> None:
        self._path, self._workspace, self._max_bytes = path, os.fsencode(workspace), max_bytes
        os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
        self._connection = sqlite3.connect(path, isolation_level=None)
        self._run = self._connection.execute
        try:
            # Not WAL: that holds lasting locks, which a tool that reads this folder would drop.
            self._connection.executescript("PRAGMA journal_mode = TRUNCATE; PRAGMA secure_delete = ON")
            if (version := self._run("PRAGMA user_version").fetchone()[0]) == 0:
                self._connection.executescript(_SCHEMA)
            elif version != _VERSION:
                raise IrisStoreError(f"{path} was written by a newer Iris.")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._run("BEGIN IMMEDIATE")
        with self._connection:
            yield

    def version(self) -> str | None:
        """It tells a process whether the entries are still those that it has in memory."""
        row = self._run("SELECT version FROM workspaces WHERE workspace = ?", [self._workspace]).fetchone()
        return str(row[0]) if row else None

    def new_version(self) -> str:
        self._run("REPLACE INTO workspaces VALUES (?, ?)", [self._workspace, version := token_hex(8)])
        return version

    def entries(self) -> Iterator[tuple[str, Entry]]:
        query = "SELECT path, state, signature FROM entries WHERE workspace = ?"
        for path, state, signature in self._run(query, [self._workspace]):
            yield os.fsdecode(path), Entry(_state(state) or IGNORED, tuple(map(int, signature.split())))

    def put_entry(self, path: str, entry: Entry | None) -> None:
        key = (self._workspace, os.fsencode(path))
        if entry is None:
            self._run("DELETE FROM entries WHERE workspace = ? AND path = ?", key)
        else:
            values = (entry.state.digest, json.dumps(entry.state), " ".join(map(str, entry.signature)))
            self._run("REPLACE INTO entries VALUES (?, ?, ?, ?, ?)", (*key, *values))

    def keep(self, digest: str, data: bytes) -> bool:
        """Whether there was room, if need be at the cost of the oldest runs."""
        if self._run("SELECT 1 FROM contents WHERE digest = ?", [digest]).fetchone():
            return True
        packed = zlib.compress(data, 1)
        if has_room := self.make_room(len(packed)):
            self._run("INSERT INTO contents VALUES (?, ?)", [digest, packed])
        return has_room

    def content(self, digest: str) -> bytes | None:
        """`None` if it is missing or damaged."""
        row = self._run("SELECT data FROM contents WHERE digest = ?", [digest]).fetchone()
        try:
            return data if row and digest_of(data := zlib.decompress(row[0])) == digest else None
        except zlib.error:
            return None

    def release(self, digests: Iterable[str]) -> None:
        """Remove those of these contents that nothing needs."""
        self._connection.executemany(
            """DELETE FROM contents WHERE digest = ?1
            AND NOT EXISTS (SELECT 1 FROM entries WHERE digest = ?1)
            AND NOT EXISTS (SELECT 1 FROM changes WHERE old_digest = ?1)
            AND NOT EXISTS (SELECT 1 FROM changes WHERE new_digest = ?1)""",
            ([digest] for digest in set(digests)),
        )

    def make_room(self, size: int = 0) -> bool:
        while self._size() + size > self._max_bytes:
            idle = "SELECT workspace FROM workspaces WHERE workspace NOT IN (SELECT workspace FROM calls)"
            ended = "SELECT id FROM recordings WHERE id NOT IN (SELECT recording FROM calls)"
            if row := self._run(f"{idle} AND workspace != ?", [self._workspace]).fetchone():
                self._forget_workspace(row[0])
            elif row := self._run(f"{ended} AND NOT is_dropped ORDER BY id").fetchone():
                self._drop_changes(row[0])
            else:
                return False
        return True

    def recording(self, key: str) -> int | None:
        rows = dict(self._run("SELECT workspace, id FROM recordings WHERE key = ?", [key]))
        return rows.get(self._workspace)

    def is_dropped(self, recording: int) -> bool:
        """Its row stays, or the rest of a run that goes on would pass for the whole."""
        return bool(self._run("SELECT is_dropped FROM recordings WHERE id = ?", [recording]).fetchone()[0])

    def workspace_of(self, key: str) -> str | None:
        row = self._run("SELECT workspace FROM recordings WHERE key = ?", [key]).fetchone()
        return os.fsdecode(row[0]) if row else None

    def open_call(self, slot: int, recording: Recording | None) -> None:
        """Without a recording, what changes meanwhile is nobody's."""
        if recording:
            values = (recording.key, self._workspace, recording.session_id)
            self._run("INSERT OR IGNORE INTO recordings VALUES (NULL, ?, ?, ?, 0)", values)
        number = self.recording(recording.key) if recording else 0
        self._run("INSERT INTO calls VALUES (?, ?, ?)", [slot, self._workspace, number])

    def close_call(self, slot: int) -> None:
        self._run("DELETE FROM calls WHERE slot = ?", [slot])

    def calls(self) -> dict[int, int]:
        """The recording of each slot that is open in this workspace."""
        return dict(self._run("SELECT slot, recording FROM calls WHERE workspace = ?", [self._workspace]))

    def slots(self) -> set[int]:
        return {slot for (slot,) in self._run("SELECT slot FROM calls")}

    def add_change(
        self, recording: int, path: str, old: FileState | None, new: FileState | None, *, is_unsure: bool
    ) -> None:
        """It joins the path's last change, if it begins where that ended. An unsure one may be a person's."""
        key = (recording, os.fsencode(path))
        last = self._run(
            "SELECT id, old, new, is_unsure FROM changes WHERE recording = ? AND path = ? ORDER BY id DESC",
            key,
        ).fetchone()
        if last and _state(last[2]) == old and not (is_unsure or last[3]):
            self._run("DELETE FROM changes WHERE id = ?", [last[0]])
            old = _state(last[1])
        if old != new:
            values = (json.dumps(old), json.dumps(new), old and old.digest, new and new.digest, is_unsure)
            self._run("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, 0)", (*key, *values))

    def changes(self, recording: int) -> list[RecordedChange]:
        query = "SELECT path, old, new, is_unsure, standing FROM changes WHERE recording = ? ORDER BY id"
        return [
            RecordedChange(os.fsdecode(path), _state(old), _state(new), bool(is_unsure), Standing(standing))
            for path, old, new, is_unsure, standing in self._run(query, [recording])
        ]

    def mark(self, recording: int | None, paths: Iterable[str], standing: Standing) -> None:
        self._connection.executemany(
            "UPDATE changes SET standing = ? WHERE recording = ? AND path = ?",
            ((standing, recording, os.fsencode(path)) for path in paths),
        )

    def erase(self, session_id: str) -> bool:
        """With the copy of each workspace that it worked in, which may hold what it wrote. False if none."""
        rows = self._run("SELECT id, workspace FROM recordings WHERE session_id = ?", [session_id]).fetchall()
        for recording, _ in rows:
            self._drop_changes(recording)
            self._run("DELETE FROM calls WHERE recording = ?", [recording])
            self._run("DELETE FROM recordings WHERE id = ?", [recording])
        busy = {workspace for (workspace,) in self._run("SELECT workspace FROM calls")}
        for workspace in {workspace for _, workspace in rows} - busy:
            self._forget_workspace(workspace)
        return bool(rows)

    def scrub(self) -> None:
        """The connection's last use, since its cache holds the pages as they were."""
        (pages,) = self._run("PRAGMA page_count").fetchone()
        with self._path.open("r+b", buffering=0) as file:
            # SQLite shortens the file only after the commit, and a kill may have come between the two.
            file.truncate(pages * (gaps := Gaps(file)).page_size)
            gaps.clear(gaps.find())
            os.fsync(file.fileno())

    def _drop_changes(self, recording: int) -> None:
        query = "SELECT old_digest, new_digest FROM changes WHERE recording = ?"
        digests = [digest for pair in self._run(query, [recording]) for digest in pair]
        self._run("DELETE FROM changes WHERE recording = ?", [recording])
        self._run("UPDATE recordings SET is_dropped = 1 WHERE id = ?", [recording])
        self.release(digests)

    def _forget_workspace(self, workspace: bytes) -> None:
        digests = [row[0] for row in self._run("SELECT digest FROM entries WHERE workspace = ?", [workspace])]
        for table in ("entries", "workspaces"):
            self._run(f"DELETE FROM {table} WHERE workspace = ?", [workspace])
        self.release(digests)

    def _size(self) -> int:
        pages, free, size = (
            self._run(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
        return int((pages - free) * size)


def _state(text: str) -> FileState | None:
    if (fields := json.loads(text)) is None:
        return None
    return IGNORED if fields[0] == Kind.IGNORED else FileState(Kind(fields[0]), *fields[1:])
