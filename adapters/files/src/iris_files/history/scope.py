"""What rewind leaves out: `.git`, what git ignores, uploads, and Iris's own state."""

import os
import re
import subprocess
from collections.abc import Callable, Set
from contextlib import suppress
from functools import cache
from pathlib import Path

from iris_disk.claiming import claimed
from iris_domain.secret_files import has_secret_name, may_be_private_key
from iris_domain.state_files import (
    MARKER,
    STATE_FOLDER,
    UPLOAD_ID_DIGITS,
    UPLOAD_SESSION_DIGITS,
    UPLOADS_FOLDER,
    is_iris_database,
)
from iris_files.patterns import ignore_rules
from iris_files.walking import Rules, inherited_rules, is_ignored, rules_in, with_slash
from iris_files.workspace import Workspace

DRAFT = ".iris-undo.tmp"
RULE_FILES = (".git", ".gitignore")
_UPLOAD_FOLDER = re.compile(f"[0-9a-f]{{{UPLOAD_ID_DIGITS}}}|[0-9a-f]{{{UPLOAD_SESSION_DIGITS}}}")


class Scope:
    """It remembers what it has seen, so make one for each look."""

    def __init__(self, workspace: Workspace, excludes: list[tuple[Path, Path]]) -> None:
        self._workspace, self._excludes = workspace.for_call(""), excludes
        self._names, self._inodes = self._workspace.hidden_signs()
        self._uploads = (self._workspace.root / UPLOADS_FOLDER).as_posix()
        self._has_secret_links = cache(self._find_secret_links)

    def outer_rules(self) -> Rules:
        found = ((top, ignore_rules(file)) for top, file in self._excludes)
        rules = [(len(with_slash(top)), patterns) for top, patterns in found if patterns]
        return rules + inherited_rules(self._workspace, self._workspace.root)

    def rules_in(self, folder: str) -> Rules:
        return rules_in(Path(folder))

    def ignores(self, path: str, rules: Rules, *, is_folder: bool) -> bool:
        above, _, name = path.rpartition("/")
        # Or a copy of an upload would outlive its conversation.
        if above == self._uploads and _UPLOAD_FOLDER.fullmatch(name):
            return True
        return name.casefold() in (".git", DRAFT) or is_ignored(f"{path}/" if is_folder else path, rules)

    def privacy_test(self, folder: str, names: Set[str]) -> Callable[[str, os.stat_result], bool]:
        """Asking the workspace is slow, so names and inode numbers say when to."""
        doubtful = self._names
        if MARKER in names:
            doubtful = doubtful | {name.casefold() for name in (MARKER, *claimed(Path(folder)))}
        is_in_state = f"/{STATE_FOLDER}/" in folder.casefold()

        def is_private(name: str, status: os.stat_result) -> bool:
            if not (is_in_state or name.casefold() in doubtful or status.st_ino in self._inodes):
                return False
            path, private = Path(folder, name), self._workspace.private
            # A hidden file with a secret's name is watched as any other secret file is.
            return private.is_state(path) or (self._workspace.hides(path) and not private.is_secret(path))

        return is_private

    def is_secret(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        names = folder.rpartition("/")[2], name
        is_doubtful = has_secret_name(*names) or may_be_private_key(*names) or self._has_secret_links(folder)
        return is_doubtful and self._workspace.private.is_secret(Path(path))

    def _find_secret_links(self, folder: str) -> bool:
        """In it or above it. The file that one leads to is secret, whatever its own name."""
        root, own = self._workspace.root, Path(folder)
        places = (place for place in (own, *own.parents) if place.is_relative_to(root))
        return any(map(self._workspace.private.link_targets, places))

    def holds_secrets(self, data: bytes) -> bool:
        return is_iris_database(data[:100]) or self._workspace.cleaner.finds_secret(data)


def other_excludes(root: Path) -> list[tuple[Path, Path]]:
    """Git's lists outside the tree, the user's own and a worktree's, each with the repository's top."""
    top = next((folder for folder in (root, *root.parents) if os.path.lexists(folder / ".git")), None)
    if top is None:
        return []
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git", "ignore")  # noqa: PTH111
    files = [_ask_git(top, "config", "--path", "core.excludesFile") or usual]
    if (top / ".git").is_file():
        files += filter(None, [_ask_git(top, "rev-parse", "--git-path", "info/exclude")])
    return [(top, file) for file in files]


def _ask_git(top: Path, *question: str) -> Path | None:
    """Both questions only read git's settings, and so run nothing that a repository names."""
    with suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(
            ["git", "-C", top, *question],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=10,
            check=True,
        )
        return top / name if (name := os.fsdecode(done.stdout).rstrip("\r\n")) else None
    return None
