"""Makes state its owner's alone, unseen by git, and known to other agents.

It does what the file system allows. A store that can be written is never refused for the sake of this.
"""

import os
import re
import stat
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from iris_domain.state_files import (
    CHECKLISTS_FOLDER,
    COPY_HEADING,
    COPY_PAGE,
    MARKER,
    MEMORY_FOLDER,
    SQLITE_SUFFIXES,
    STATE_FOLDER,
)

_HEADING = "# Iris keeps its state in these, and wrote this list."
_GIT_IGNORE = ".gitignore"
_OWN_FOLDERS = (CHECKLISTS_FOLDER, MEMORY_FOLDER)
# Whichever comes first claims them all, and so also those that an earlier release left.
_USUAL = (*_OWN_FOLDERS, *(f"session.db{suffix}" for suffix in SQLITE_SUFFIXES), "evolution.lock")
_DRAFT = re.compile(r"\.iris-\w+\.tmp")
_lock = threading.Lock()


def claim(folder: Path, names: Iterable[str]) -> None:
    """Call it before those entries of the folder are written. Its other entries may be the user's."""
    folder, names = Path(os.path.realpath(folder)), list(names)
    with suppress(OSError):
        # The user's prompts are in the state folder too.
        folder.mkdir(0o777 if folder.name == STATE_FOLDER else 0o700, parents=True, exist_ok=True)
    if _is_all_state(folder):
        claim(folder.parent, ())
    else:
        names += _USUAL if folder.name == STATE_FOLDER else ()
        # At a repository's top, the user will want that file for rules of their own.
        own = [MARKER] if os.path.lexists(folder / ".git") else [MARKER, _GIT_IGNORE]
        _add(folder / _GIT_IGNORE, ("/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", name) for name in (*own, *names)))
        _add(folder / MARKER, names)
    for name in names:
        make_private(folder / name)


def claim_file(path: Path) -> None:
    claim(path.parent, [path.name])


def claim_database(path: Path) -> None:
    claim(path.parent, (path.name + suffix for suffix in SQLITE_SUFFIXES))


def claim_page(page: Path) -> None:
    """A page of memory's copy, and with it the other namespaces' that nobody has claimed yet."""
    root = Path(os.path.realpath(page.parent.parent))
    page = root / page.parent.name / page.name
    with suppress(OSError):
        root.mkdir(0o700, parents=True, exist_ok=True)
        page.parent.mkdir(0o700, exist_ok=True)
    if _is_all_state(root):
        claim_file(page.parent)
        return
    known = claimed(root)
    unclaimed = (root / name for name in _entries(root) if name not in known)
    for folder in {page.parent, *filter(_holds_pages, unclaimed)}:
        names = {name for name in _entries(folder) if not _DRAFT.fullmatch(name)}
        if (pages := set(filter(COPY_PAGE.fullmatch, names))) == names:
            claim_file(folder)
        else:
            claim(folder, sorted(pages | {page.name} if folder == page.parent else pages))


def claimed(folder: Path) -> set[str]:
    """The names of the entries that some agent has claimed there."""
    return set(_listed(folder / MARKER) or ())


def make_private(path: Path) -> None:
    with suppress(OSError):
        mode = path.lstat().st_mode
        if mode & 0o077 and not stat.S_ISLNK(mode) and os.name == "posix":
            # The folder last, so that one that is private needs no second look.
            for name in _entries(path):
                make_private(path / name)
            path.chmod(stat.S_IMODE(mode) & ~0o077)


def _is_all_state(folder: Path) -> bool:
    return folder.parent.name == STATE_FOLDER and folder.name in _OWN_FOLDERS


def _entries(folder: Path) -> list[str]:
    try:
        return [entry.name for entry in folder.iterdir()]
    except OSError:
        return []


def _holds_pages(folder: Path) -> bool:
    with suppress(OSError):
        return (first := folder / "0001.md").is_file() and first.read_bytes().startswith(
            COPY_HEADING.encode()
        )
    return False


def _listed(file: Path) -> list[str] | None:
    """`None` unless Iris wrote the file."""
    with suppress(OSError):
        if stat.S_ISREG(file.lstat().st_mode):
            lines = file.read_text("utf-8", "surrogateescape").split("\n")
            return list(filter(None, lines[1:])) if lines[0] == _HEADING else None
    return None


def _add(file: Path, lines: Iterable[str]) -> None:
    with _lock, suppress(OSError):
        known = _listed(file)
        if missing := [
            line for line in dict.fromkeys(lines) if line not in (known or ()) and "\n" not in line
        ]:
            # "x" fails on a file of the user's, which so stays as it is.
            with file.open("x" if known is None else "a", encoding="utf-8", errors="surrogateescape") as out:
                out.write("\n".join([_HEADING if known is None else "", *missing]))
