"""The files under a folder, without those that git ignores."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

from iris_domain.documents import MAX_DOCUMENT_BYTES, marked_encoding
from iris_domain.errors import IrisToolError
from iris_domain.state_files import STATE_FOLDER
from iris_files.workspace import Workspace

_Rules = list[tuple[Path, GitIgnoreSpec]]


def walk(workspace: Workspace, start: Path) -> Iterator[Path]:
    """A folder's own files come first, so that a cut-off listing still shows the top.

    `start` is entered even if git ignores it, since it was asked for by name.
    """
    if not start.is_dir():
        yield start
        return
    pending = [(start, _inherited_rules(workspace, start))]
    while pending:
        folder, inherited = pending.pop()
        # Those of Iris's own folder would only keep the conversation's checklist from it.
        rules = inherited + ([] if folder.name == STATE_FOLDER else _rules_in(folder))
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            continue
        folders = []
        for entry in entries:
            path, is_folder = Path(entry.path), entry.is_dir(follow_symlinks=False)
            if entry.name == ".git" or _ignored(path, is_folder, rules):
                continue
            if is_folder:
                folders += [] if workspace.hides(path) else [(path, rules)]
            elif _readable(workspace, path, entry):
                yield path
        pending += reversed(folders)


def compile_pattern(pattern: str) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines([pattern.removeprefix("./")], backend="simple")
    except (ValueError, re.error):
        raise IrisToolError(f"'{pattern}' is not a valid file pattern. Write one such as *.txt.") from None


def _readable(workspace: Workspace, path: Path, entry: os.DirEntry[str]) -> bool:
    try:
        if entry.is_symlink():
            return workspace.resolve(str(path)).is_file()
        return entry.is_file() and not workspace.hides(path)
    except (IrisToolError, OSError):
        return False


def _ignored(path: Path, is_folder: bool, rules: _Rules) -> bool:
    for base, spec in reversed(rules):
        verdict = spec.check_file(path.relative_to(base).as_posix() + "/" * is_folder).include
        if verdict is not None:
            return verdict
    return False


def _inherited_rules(workspace: Workspace, start: Path) -> _Rules:
    """The rules of the folders above, up to the repository's top, unless they ignore `start` itself."""
    repositories = (folder for folder in (start, *start.parents) if os.path.lexists(folder / ".git"))
    top = next(repositories, workspace.root)
    rules: _Rules = []
    for folder in reversed(start.parents):
        if folder.is_relative_to(top):
            rules += _rules_in(folder)
    return [] if _ignored(start, True, rules) else rules


def _rules_in(folder: Path) -> _Rules:
    rules = []
    for file in (folder / ".git" / "info" / "exclude", folder / ".gitignore"):
        try:
            data = file.read_bytes() if file.is_file() and file.stat().st_size <= MAX_DOCUMENT_BYTES else b""
        except OSError:
            continue
        mark, encoding = marked_encoding(data)
        if lines := [
            line for line in data[len(mark) :].decode(encoding, "replace").splitlines() if _valid(line)
        ]:
            rules.append((folder, GitIgnoreSpec.from_lines(lines, backend="simple")))
    return rules


def _valid(line: str) -> bool:
    """git passes over a malformed pattern."""
    try:
        compile_pattern(line)
    except IrisToolError:
        return False
    return True
