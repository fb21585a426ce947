"""Reading and restoring one path, without ever following a link."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from iris_domain.ports.workspace_history import FileState, Kind
from iris_domain.values import digest_of
from iris_files.atomic import write_new
from iris_files.history.scope import DRAFT
from iris_files.history.tree import kind_of

# A file may have become a link or a pipe since it was looked at.
_CAREFULLY = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)


def read_bytes(path: str, status: os.stat_result) -> bytes:
    if kind_of(status) is Kind.LINK:
        return os.readlink(os.fsencode(path))  # noqa: PTH115 - a Path would tidy the target
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | _CAREFULLY)) as file:
        # One that is still growing is seen again at the next look.
        return file.read(status.st_size + 1)


def mode_of(status: os.stat_result) -> int:
    return 0 if kind_of(status) is Kind.LINK else stat.S_IMODE(status.st_mode)


def version_mark(status: os.stat_result) -> str:
    """In place of a digest, for a file that is not read."""
    return f"{status.st_size}@{status.st_mtime_ns}"


def is_as(path: Path, state: FileState | None) -> bool:
    """By its bytes, just before it is replaced."""
    if Path(os.path.realpath(path.parent)) != path.parent:
        return False
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return state is None
    if state is None or (state.kind, state.mode) != (kind_of(status), mode_of(status)):
        return False
    if state.kind is Kind.FOLDER:
        return True
    if state.unkept:
        return state.digest == version_mark(status)
    return state.digest == digest_of(read_bytes(str(path), status))


def remove(path: Path) -> None:
    if stat.S_ISDIR(path.lstat().st_mode):
        path.rmdir()
    else:
        path.unlink()


def put(path: Path, state: FileState, data: bytes) -> None:
    """In one step, so that a kill leaves the old or the new."""
    draft = path.with_name(DRAFT)
    try:
        if state.kind is Kind.LINK:
            draft.symlink_to(os.fsdecode(data))
        elif state.kind is Kind.FOLDER:
            draft.mkdir(0o700)
        else:
            write_new(draft, data, 0o600)
        _give_to_the_owner(draft, path if os.path.lexists(path) else path.parent)
        if state.kind is not Kind.LINK:
            draft.chmod(state.mode)
        draft.replace(path)
    finally:
        remove_draft(path.parent)


def remove_draft(folder: Path) -> None:
    with suppress(OSError):
        if os.path.lexists(folder / DRAFT) and Path(os.path.realpath(folder)) == folder:
            remove(folder / DRAFT)


def _give_to_the_owner(draft: Path, like: Path) -> None:
    """Or root's undo would leave files that their user can't edit."""
    with suppress(PermissionError, AttributeError):
        status = like.lstat()
        os.lchown(draft, status.st_uid, status.st_gid)
