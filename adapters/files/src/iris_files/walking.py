"""The files under a folder, without those that git ignores.

There may be 100,000, so paths are strings here, and names and inode numbers say when to ask the workspace.
"""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from iris_disk.claiming import claimed
from iris_domain.errors import IrisToolError
from iris_domain.state_files import MARKER, STATE_FOLDER
from iris_files.patterns import Patterns, ignore_rules
from iris_files.sieves import Test
from iris_files.workspace import Workspace

# With the length of the path of the folder that they are in.
Rules = list[tuple[int, Patterns]]


class Listing(NamedTuple):
    folder: str
    files: list[os.DirEntry[str]]
    """Safe to open. Ask `Workspace.hides` before showing one, as not every listing has true inode numbers."""
    has_links: bool


def walk(workspace: Workspace, start: Path, wanted: Test | None, deadline: float) -> Iterator[Listing]:
    """A folder's own files come first, so that a cut-off listing still shows the top.

    `start` is entered even if git ignores it, since it was asked for by name.
    """
    top = with_slash(start)
    signs = workspace.hidden_signs()
    pending = [(top, inherited_rules(workspace, start))]
    while pending:
        time_left(deadline)
        folder, rules = pending.pop()
        try:
            with os.scandir(folder) as listed:
                entries = {entry.name: entry for entry in listed}
        except OSError:
            continue
        # Those of Iris's own folder would only keep the conversation's checklist from it.
        if (entries.pop(".git", None) or ".gitignore" in entries) and not folder.endswith(
            f"/{STATE_FOLDER}/"
        ):
            rules = rules + rules_in(Path(folder))
        chosen, place, has_links = [], folder[len(top) :], False
        for name, entry in entries.items():
            has_links = has_links or entry.is_symlink()
            if entry.is_dir(follow_symlinks=False):
                chosen += [] if is_ignored(f"{entry.path}/", rules) else [name]
            elif (not wanted or wanted(place + name)) and not is_ignored(entry.path, rules):
                chosen.append(name)
        if not chosen and not has_links:
            continue
        is_open = _open_entries(workspace, folder, *signs, has_marker=MARKER in entries)
        files, folders = list[os.DirEntry[str]](), list[os.DirEntry[str]]()
        for entry in filter(is_open, map(entries.__getitem__, sorted(chosen))):
            (folders if entry.is_dir(follow_symlinks=False) else files).append(entry)
        yield Listing(folder, files, has_links)
        pending += ((f"{entry.path}/", rules) for entry in reversed(folders))


def time_left(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return seconds


def _open_entries(
    workspace: Workspace, folder: str, names: set[str], inodes: set[int], *, has_marker: bool
) -> Callable[[os.DirEntry[str]], bool]:
    if has_marker:
        names = names | {name.casefold() for name in (MARKER, *claimed(Path(folder)))}
    is_in_state = f"/{STATE_FOLDER}/" in folder.casefold()

    def is_open(entry: os.DirEntry[str]) -> bool:
        try:
            if entry.is_symlink():
                return workspace.resolve(entry.path).is_file()
            if not (entry.is_file() or entry.is_dir()):
                return False
            is_doubtful = is_in_state or entry.name.casefold() in names or entry.inode() in inodes
            return not (is_doubtful and workspace.hides(Path(entry.path)))
        except (IrisToolError, OSError):
            return False

    return is_open


def is_ignored(path: str, rules: Rules) -> bool:
    for base, patterns in reversed(rules):
        if (verdict := patterns.verdict(path[base:])) is not None:
            return verdict
    return False


def inherited_rules(workspace: Workspace, start: Path) -> Rules:
    """The rules of the folders above, up to the repository's top, unless they ignore `start` itself."""
    repositories = (folder for folder in (start, *start.parents) if os.path.lexists(folder / ".git"))
    top = next(repositories, workspace.root)
    rules: Rules = []
    for folder in reversed(start.parents):
        if folder.is_relative_to(top):
            rules += rules_in(folder)
    return [] if is_ignored(with_slash(start), rules) else rules


def rules_in(folder: Path) -> Rules:
    found = map(ignore_rules, (folder / ".git" / "info" / "exclude", folder / ".gitignore"))
    return [(len(with_slash(folder)), patterns) for patterns in found if patterns]


def with_slash(folder: Path) -> str:
    return folder.as_posix().removesuffix("/") + "/"
