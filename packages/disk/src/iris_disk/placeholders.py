"""Only what exists can be mounted over. These stand in for missing paths while a sandbox runs."""

import os
from contextlib import ExitStack, suppress
from pathlib import Path


def reserve_folder(path: Path, undo: ExitStack) -> None:
    """Also for a missing module: unlike an empty file, an empty folder shadows none, and git ignores it."""
    if not os.path.lexists(path):
        reserve_folder(path.parent, undo)
        path.mkdir()
        undo.callback(_remove_if_empty, path)


def reserve_file(path: Path, undo: ExitStack) -> None:
    if not os.path.lexists(path):
        reserve_folder(path.parent, undo)
        path.touch(0o600, exist_ok=False)
        undo.callback(_remove_if_untouched, path, path.stat().st_mtime_ns)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _remove_if_untouched(file: Path, made_at: int) -> None:
    with suppress(OSError):
        status = file.lstat()
        if (status.st_size, status.st_mtime_ns) == (0, made_at):
            file.unlink()
