"""Puts many paths back, in an order that works."""

import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from iris_domain.ports.workspace_history import Restoration, needs_clearing, needs_content
from iris_files.atomic import sync_folder
from iris_files.history.disk_files import is_as, put, remove


def restore_all(
    root: Path, steps: Sequence[Restoration], content: Callable[[str], bytes | None]
) -> dict[str, str]:
    """Returns why not, for those that are left as they were."""
    failures: dict[str, str] = {}

    def attempt(act: Callable[[Path, Restoration], str | None], step: Restoration) -> None:
        try:
            if step.path not in failures and (why := act(root / step.path, step)):
                failures[step.path] = why
        except OSError as error:
            failures[step.path] = f"it can't be changed: {error.strerror}"

    def clear(path: Path, step: Restoration) -> str | None:
        if not is_as(path, step.expected):
            return None if is_as(path, step.wanted) else "it has just changed"
        if step.wanted and needs_content(step.expected, step.wanted) and content(step.wanted.digest) is None:
            return "its copy is missing or damaged"
        with _writable(path.parent):
            remove(path)
        return None

    def fill(path: Path, step: Restoration) -> str | None:
        assert step.wanted is not None
        expected = None if needs_clearing(step.expected, step.wanted) else step.expected
        data = content(step.wanted.digest) if needs_content(expected, step.wanted) else b""
        if not is_as(path, expected):
            return None if is_as(path, step.wanted) else "it has just changed"
        if data is None:
            return "its copy is missing or damaged"
        if expected and not needs_content(expected, step.wanted):
            path.chmod(step.wanted.mode)
        else:
            with _writable(path.parent):
                put(path, step.wanted, data)
        return None

    root.mkdir(parents=True, exist_ok=True)
    outermost_first = sorted(steps, key=lambda step: step.path)
    for step in reversed(outermost_first):
        if needs_clearing(step.expected, step.wanted):
            attempt(clear, step)
    for step in outermost_first:
        if step.wanted:
            attempt(fill, step)
    for folder in {(root / step.path).parent for step in steps}:
        sync_folder(folder)
    return failures


@contextmanager
def _writable(folder: Path) -> Iterator[None]:
    """A run may have left a folder read-only, or have found it so."""
    mode = stat.S_IMODE(folder.lstat().st_mode)
    if is_closed := not mode & stat.S_IWUSR:
        folder.chmod(mode | stat.S_IWUSR)
    try:
        yield
    finally:
        if is_closed:
            with suppress(OSError):
                folder.chmod(mode)
