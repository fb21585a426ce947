"""Where rewind keeps what runs did to a workspace. It is Iris's own, and can't be injected."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from enum import IntEnum, StrEnum
from typing import NamedTuple, Protocol


class Kind(StrEnum):
    FILE = "file"
    LINK = "link"
    FOLDER = "folder"
    IGNORED = "ignored"
    """Something is there, and is none of rewind's business."""


class FileState(NamedTuple):
    kind: Kind
    mode: int = 0
    digest: str = ""
    """Of a file's bytes, or of a link's target. It is only a mark of the version if those are `unkept`."""
    size: int = 0
    unkept: str = ""
    """Why there is no copy."""


class Recording(NamedTuple):
    """Whose changes these are."""

    key: str
    session_id: str


class Standing(IntEnum):
    MADE = 0
    IN_DOUBT = 1
    """An undo or a redo began, and was killed or failed."""
    UNDONE = 2


class RecordedChange(NamedTuple):
    """Of one path, with nobody else's change in between. `None` stands for nothing there."""

    path: str
    before: FileState | None
    after: FileState | None
    is_unsure: bool
    """Another run was at work too, or the process died during the call."""
    standing: Standing


class Place(NamedTuple):
    """What is at a path now."""

    state: FileState | None
    is_in_a_folder: bool
    names: frozenset[str] = frozenset()
    """A folder's entries."""


class Restoration(NamedTuple):
    path: str
    expected: FileState | None
    wanted: FileState | None


class WorkspaceHistory(Protocol):
    """Any method raises `IrisStoreError` when the history itself can't be used."""

    def recording(self, recording: Recording) -> AbstractAsyncContextManager[None]:
        """What changes in the workspace during the block is recorded, however the block ends."""
        ...

    async def changes(self, key: str) -> Sequence[RecordedChange] | None:
        """Oldest first, or `None` if there is no such recording."""
        ...

    async def places(self, paths: Sequence[str]) -> dict[str, Place]: ...

    async def content(self, state: FileState) -> bytes | None: ...

    async def restore(self, key: str, steps: Sequence[Restoration], *, undoes: bool) -> dict[str, str]:
        """Each path is changed only if it is as expected. Returns why not, for those that were not."""
        ...

    async def erase(self, session_id: str) -> None: ...


def needs_clearing(now: FileState | None, wanted: FileState | None) -> bool:
    """Whether what is there must first be removed. A file or a link can be replaced in one step."""
    return now is not None and (wanted is None or is_folder(now) != is_folder(wanted))


def needs_content(now: FileState | None, wanted: FileState) -> bool:
    return not is_folder(wanted) and (now is None or (now.kind, now.digest) != (wanted.kind, wanted.digest))


def is_folder(state: FileState | None) -> bool:
    return state is not None and state.kind is Kind.FOLDER
