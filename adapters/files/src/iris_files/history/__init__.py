"""Rewind's disk work: a private folder that records what runs did to a workspace."""

import asyncio
import os
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from filelock import BaseFileLock, FileLock, Timeout

from iris_disk.claiming import claim_file
from iris_domain.errors import IrisInputError, IrisNotFoundError, IrisStoreError
from iris_domain.ports.workspace_history import (
    FileState,
    Place,
    RecordedChange,
    Recording,
    Restoration,
    Standing,
)
from iris_files.history.database import Database
from iris_files.history.disk_files import remove_draft
from iris_files.history.recorder import Recorder
from iris_files.history.restoring import restore_all
from iris_files.workspace import Workspace

T = TypeVar("T")

_WAIT_SECONDS = 120


class FileHistory:
    """A `WorkspaceHistory`. Without a `folder`, it lasts until it is closed.

    A workspace inside `base` is known by its path from there, so that the two can be moved together.
    """

    def __init__(self, workspace: Workspace, folder: Path | None, base: Path, max_bytes: int) -> None:
        self._workspace, self._given_folder, self._max_bytes = workspace, folder, max_bytes
        root, self._base = workspace.root, Path(os.path.realpath(base))
        self._name = str(root.relative_to(self._base) if root.is_relative_to(self._base) else root)
        # One thread, so that a call's end is dealt with after its start, even if nobody waits for either.
        self._thread = ThreadPoolExecutor(1, "iris-rewind")
        self._temporary: TemporaryDirectory[str] | None = None
        self._recorder: Recorder | None = None
        self._open: dict[object, tuple[int, BaseFileLock]] = {}

    @asynccontextmanager
    async def recording(self, recording: Recording) -> AsyncIterator[None]:
        call = object()
        try:
            await self._do(self._begin, call, recording)
            yield
        finally:
            # If this fails, the call is left as a kill leaves it, and the next look records it.
            with suppress(IrisStoreError):
                await self._do(self._end, call)

    async def changes(self, key: str) -> Sequence[RecordedChange] | None:
        return await self._do(self._changes, key)

    async def places(self, paths: Sequence[str]) -> dict[str, Place]:
        return await self._do(self._places, paths)

    async def content(self, state: FileState) -> bytes | None:
        return await self._do(self._content, state)

    async def restore(self, key: str, steps: Sequence[Restoration], *, undoes: bool) -> dict[str, str]:
        return await self._do(self._restore, key, steps, undoes)

    async def erase(self, session_id: str) -> None:
        await self._do(self._erase, session_id)

    async def aclose(self) -> None:
        await asyncio.to_thread(self._thread.shutdown)
        if self._recorder:
            self._recorder.close()
        if self._temporary:
            self._temporary.cleanup()

    async def _do(self, work: Callable[..., T], *arguments: Any) -> T:
        done = asyncio.wrap_future(self._thread.submit(work, *arguments))
        # A cancelled caller never asks for the error.
        done.add_done_callback(lambda _: done.exception())
        return await asyncio.shield(done)

    def _begin(self, call: object, recording: Recording) -> None:
        with self._database() as database, database.transaction():
            self._look(database)
            self._open_call(database, call, recording)

    def _end(self, call: object) -> None:
        if call in self._open:
            slot, lock = self._open.pop(call)
            try:
                with self._database() as database:
                    with database.transaction():
                        self._look(database, ends_a_call=True)
                        database.close_call(slot)
                    # Before anyone can be given this slot.
                    lock.release()
            finally:
                lock.release()

    def _changes(self, key: str) -> list[RecordedChange] | None:
        if not self._exists():
            return None
        with self._database() as database, database.transaction():
            if database.recording(key) in database.calls().values():
                self._look(database)
            if recording := database.recording(key):
                if database.is_dropped(recording):
                    raise IrisNotFoundError(
                        "That run's changes were dropped, to stay within session.rewind_max_mb."
                    )
                return database.changes(recording)
            if other := database.workspace_of(key):
                raise IrisInputError(f"That run worked in {self._base / other}. Name it as the workspace.")
            return None

    def _places(self, paths: Sequence[str]) -> dict[str, Place]:
        with self._database() as database, database.transaction():
            tree = self._look(database).tree
            return {path: tree.place(path) for path in paths}

    def _content(self, state: FileState) -> bytes | None:
        with self._database() as database:
            return database.content(state.digest)

    def _restore(self, key: str, steps: Sequence[Restoration], undoes: bool) -> dict[str, str]:
        call, root = object(), self._workspace.root
        try:
            with self._database() as database:
                with database.transaction():
                    self._look(database)
                    # So that these changes never pass for those of a run that is at work meanwhile.
                    self._open_call(database, call, None)
                    recording = database.recording(key)
                    database.mark(recording, (step.path for step in steps), Standing.IN_DOUBT)
                for folder in {(root / change.path).parent for change in database.changes(recording or 0)}:
                    remove_draft(folder)
                failures = restore_all(root, steps, database.content)
                with database.transaction():
                    done = (step.path for step in steps if step.path not in failures)
                    database.mark(recording, done, Standing.UNDONE if undoes else Standing.MADE)
                return failures
        finally:
            self._end(call)

    def _erase(self, session_id: str) -> None:
        if self._exists():
            with self._database() as database:
                # It outlives a kill, so that the next erasure finishes this one.
                unfinished = self._folder / "erasing"
                with database.transaction():
                    if database.calls():
                        self._look(database)
                    if database.erase(session_id):
                        unfinished.touch(0o600)
                if unfinished.exists():
                    database.scrub()
                    unfinished.unlink()

    def _look(self, database: Database, *, ends_a_call: bool = False) -> Recorder:
        self._recorder = self._recorder or Recorder(self._workspace, self._max_bytes)
        calls = database.calls()
        dead = [slot for slot in calls if self._is_free(slot)]
        recordings = set(calls.values())
        # After a kill, nobody knows when the call's changes ended and a person's began.
        is_unsure = bool(dead) or len(recordings) > 1
        kept = {recording for recording in recordings if recording and not database.is_dropped(recording)}
        self._recorder.look(database, kept, is_unsure=is_unsure, ends_a_call=ends_a_call)
        for slot in dead:
            database.close_call(slot)
        return self._recorder

    def _open_call(self, database: Database, call: object, recording: Recording | None) -> None:
        """A call holds a slot's lock while it is open. The system frees that if the process dies."""
        taken = database.slots()
        slot = next(slot for slot in count() if slot not in taken and self._is_free(slot))
        lock = self._lock(f"call-{slot}")
        lock.acquire(blocking=False)
        self._open[call] = slot, lock
        database.open_call(slot, recording)

    def _is_free(self, slot: int) -> bool:
        with suppress(Timeout), self._lock(f"call-{slot}").acquire(blocking=False):
            return True
        return False

    def _lock(self, name: str) -> BaseFileLock:
        return FileLock(self._folder / f"{name}.lock", mode=0o600)

    def _exists(self) -> bool:
        return bool(self._given_folder.exists() if self._given_folder else self._temporary)

    @property
    def _folder(self) -> Path:
        if self._given_folder:
            return self._given_folder
        self._temporary = self._temporary or TemporaryDirectory(prefix="iris-rewind-")
        return Path(self._temporary.name)

    @contextmanager
    def _database(self) -> Iterator[Database]:
        try:
            with ExitStack() as stack:
                if not self._folder.exists():
                    claim_file(self._folder)
                    self._folder.mkdir(0o700, exist_ok=True)
                    # The folder above may have the user's own list, which Iris doesn't add to.
                    (self._folder / ".gitignore").write_text("*\n")
                stack.enter_context(self._lock("history").acquire(_WAIT_SECONDS, poll_interval=0.01))
                database = Database(self._folder / "history.db", self._name, self._max_bytes)
                yield stack.enter_context(closing(database))
        except BaseException as error:
            if self._recorder:
                self._recorder.forget()
            if isinstance(error, OSError | sqlite3.Error):
                raise IrisStoreError(
                    f"Rewind can't use {self._given_folder or 'its folder'}: {error}"
                ) from error
            raise
