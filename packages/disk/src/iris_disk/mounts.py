"""Which mounts show the workspace and protect parts of it, as the files are now."""

import os
import stat
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path, PurePosixPath

from iris_disk.placeholders import reserve_file, reserve_folder
from iris_disk.private_files import real_path
from iris_disk.survey import Survey
from iris_domain.errors import IrisConfigError
from iris_domain.secret_files import Exemption
from iris_domain.state_files import PROMPTS_FOLDER, STATE_FOLDER


class Access(Enum):
    WRITABLE = auto()
    READ_ONLY = auto()
    HIDDEN = auto()


@dataclass(frozen=True)
class Mount:
    path: Path
    place: PurePosixPath
    """Relative to the workspace."""
    access: Access
    is_folder: bool
    identity: tuple[int, int]
    """A mount comes off when the host replaces what is under it. This then changes."""


class Layout:
    def __init__(
        self,
        workspace: Path,
        *,
        read_only: bool,
        hidden: Iterable[Path],
        guarded: Iterable[Path],
        beside_a_writer: bool = False,
        hidden_folders: Iterable[Path] = (),
        exemptions: Sequence[Exemption] = (),
    ) -> None:
        self._workspace, self._read_only, self._beside_a_writer = workspace, read_only, beside_a_writer
        self._given_hidden, self._given_guarded = list(hidden), [*guarded, workspace / ".git"]
        self._hidden_folders = {real_path(folder) for folder in hidden_folders}
        # These only grow, or a command could uncover a file by pointing a link to it elsewhere.
        self._hidden: set[Path] = set()
        self._guarded: set[Path] = set()
        self._survey = Survey(real_path(workspace), exemptions)

    def look(self) -> None:
        """For secret files and state that have appeared since the last call."""
        self._survey.look()

    def mounts(self) -> list[Mount]:
        """Outermost first. Cheap enough to ask before each call."""
        root = self._resolve()
        found = self._survey.found
        prompts = {path / PROMPTS_FOLDER for path in found if path.name == STATE_FOLDER}
        # A writer could swap any source but the root for a link to elsewhere, just as it is mounted.
        wanted = dict.fromkeys(() if self._beside_a_writer else self._guarded | prompts, Access.READ_ONLY)
        is_read_only = self._read_only or any(root.is_relative_to(path) for path in self._guarded)
        wanted[root] = Access.READ_ONLY if is_read_only else Access.WRITABLE
        wanted |= dict.fromkeys(self._hidden | self._store_folders(root) | found, Access.HIDDEN)
        wanted = {path: access for path, access in wanted.items() if _exists_in(root, path)}
        ancestors = {parent for path in wanted for parent in path.parents if parent.is_relative_to(root)}

        mounts: dict[Path, Mount] = {}
        for path in sorted({*wanted, *ancestors}):
            around = next((mounts[parent].access for parent in path.parents if parent in mounts), None)
            # A folder that is no mount itself could be renamed, and another put in its place.
            needed = wanted[path] is not around if path in wanted else around is Access.WRITABLE
            if needed:
                with suppress(FileNotFoundError):
                    mounts[path] = _mount(root, path, wanted.get(path, Access.WRITABLE))
        return list(mounts.values())

    def hold(self, undo: ExitStack) -> list[Mount]:
        """Take the places of missing paths, so that no command can, and return a new sandbox's mounts."""
        root = self._resolve()
        stores = self._store_folders(root)
        # What this user can't make, neither can a command.
        for folder in stores:
            with suppress(OSError):
                folder.mkdir(parents=True)
        if not self._read_only:
            covered = stores | self._guarded
            # Tools take any `.git` for a repository's root, so that one stays missing.
            for path in sorted((self._hidden | self._guarded) - {root / ".git"}):
                if path.is_relative_to(root) and covered.isdisjoint(path.parents):
                    with suppress(OSError):
                        (reserve_file if path in self._hidden else reserve_folder)(path, undo)
            # Or the first checklist would cost the sandbox its background processes.
            with suppress(OSError):
                reserve_folder(root / STATE_FOLDER, undo)
        self._survey.look(everywhere=True)
        mounts = self.mounts()
        if hasattr(os, "O_PATH"):
            # While a file is open, no replacement can be given its inode number.
            for mount in mounts:
                with suppress(FileNotFoundError):
                    undo.callback(os.close, os.open(mount.path, os.O_PATH))
        return mounts

    def _resolve(self) -> Path:
        if not (root := real_path(self._workspace)).is_dir():
            raise IrisConfigError(f"The workspace {root} is not a folder. Create it, or choose another.")
        self._hidden.update(map(real_path, self._given_hidden))
        self._guarded.update(map(real_path, self._given_guarded))
        return root

    def _store_folders(self, root: Path) -> set[Path]:
        """SQLite keeps making and deleting its `-wal` file, so only hiding the whole folder hides that."""
        logs = [path for path in self._hidden if path.name.endswith("-wal") and path.is_relative_to(root)]
        for log in logs:
            if log.parent == root:
                name = log.name.removesuffix("-wal")
                raise IrisConfigError(
                    f"The store {name} lies directly in the workspace, where it can't be hidden from "
                    f"commands. Move it to a folder of its own, such as .iris/{name}, "
                    "or out of the workspace."
                )
        return {log.parent for log in logs} | {f for f in self._hidden_folders if f.is_relative_to(root)}


def _exists_in(root: Path, path: Path) -> bool:
    """And not through a link, which a mount would follow anywhere on the host."""
    return path.is_relative_to(root) and os.path.exists(path) and real_path(path) == path  # noqa: PTH110


def _mount(root: Path, path: Path, access: Access) -> Mount:
    status = path.lstat()
    place = PurePosixPath(path.relative_to(root).as_posix())
    return Mount(path, place, access, stat.S_ISDIR(status.st_mode), (status.st_dev, status.st_ino))
