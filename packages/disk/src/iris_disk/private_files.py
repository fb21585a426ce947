"""Tells Iris's state and secret files from the rest of a workspace."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from iris_disk.claiming import claimed
from iris_domain.secret_files import (
    KEY_SEARCH_BYTES,
    Exemption,
    has_secret_name,
    holds_private_key,
    is_exempt,
    may_be_private_key,
)
from iris_domain.state_files import MARKER, PROMPTS_FOLDER, SQLITE_SUFFIXES, STATE_FOLDER, is_iris_database


class PrivateFiles:
    """It remembers what it has seen of a folder, so make one for each piece of work.

    Paths are inside `root`. `shown` are the agent's own files, such as skills, which it may keep in `.iris`.
    """

    def __init__(self, root: Path, exemptions: Sequence[Exemption] = (), shown: Iterable[Path] = ()) -> None:
        self._root, self._exemptions, self._shown = root, exemptions, list(shown)
        self._claimed = cache(lambda folder: {name.casefold() for name in claimed(folder)})
        self.link_targets = cache(self._find_link_targets)
        """Of the links in a folder that are named as secret files are."""

    def is_state(self, path: Path) -> bool:
        """Of any agent. A `.iris` folder itself is not, as the way to its prompts leads through it."""
        folder = self._root
        for part in path.relative_to(self._root).parts:
            if (name := part.casefold()) == MARKER or name in self._claimed(folder):
                return True
            in_state_folder = folder.name.casefold() == STATE_FOLDER and folder != self._root
            folder /= part
            if in_state_folder and name != PROMPTS_FOLDER and not self._is_shown(path, folder):
                return True
        return False

    def is_secret(self, path: Path) -> bool:
        """By its own name, by that of the file that it links to, or by that of a link to it from above."""
        real = real_path(path)
        above = (
            real.parents[: len(real.parts) - len(self._root.parts)] if real.is_relative_to(self._root) else ()
        )
        return any(is_secret_file(one, self._exemptions) for one in {path, real}) or any(
            real in self.link_targets(folder) for folder in above
        )

    def _is_shown(self, path: Path, entry: Path) -> bool:
        own = (shown for shown in self._shown if shown.is_relative_to(entry))
        return any(path.is_relative_to(shown) or shown.is_relative_to(path) for shown in own)

    def _find_link_targets(self, folder: Path) -> set[Path]:
        with suppress(OSError), os.scandir(folder) as entries:
            links = (Path(entry) for entry in entries if entry.is_symlink())
            return {real_path(link) for link in links if is_secret_file(link, self._exemptions)}
        return set()


def is_secret_file(path: Path, exemptions: Sequence[Exemption]) -> bool:
    """Under this very name. It need not exist."""
    names = path.parent.name, path.name
    is_secret = has_secret_name(*names) or (
        may_be_private_key(*names) and holds_private_key(_head(path, KEY_SEARCH_BYTES))
    )
    return is_secret and not os.path.isdir(path) and not is_exempt(path, exemptions)  # noqa: PTH112


def is_store_file(path: Path) -> bool:
    """By its content, which also tells a copy, and a store that no marker lists."""
    databases = {str(path).removesuffix(suffix) for suffix in SQLITE_SUFFIXES}
    return any(is_iris_database(_head(Path(database), 100)) for database in databases)


def real_path(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _head(path: Path, size: int) -> bytes:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(size)
    return b""
