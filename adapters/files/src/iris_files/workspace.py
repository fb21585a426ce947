"""The bounds within which file tools work."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import cache
from pathlib import Path
from typing import Self
from unicodedata import normalize

from iris_disk.private_files import PrivateFiles, is_store_file, real_path
from iris_domain.cleaning import NO_SECRETS, Cleaner
from iris_domain.config.features import TODO_FOLDER
from iris_domain.errors import IrisToolError
from iris_domain.provenance.configuration import skill_note
from iris_domain.secret_files import Exemption
from iris_domain.state_files import checklist_name, uploads_of


class Workspace:
    """`hidden` files and any agent's state can't be read or written.

    A write to a `guarded` file or folder needs approval, and so does any use of a secret file.
    The folders of `skills` can be read once they are loaded, wherever they are.
    """

    def __init__(
        self,
        root: Path,
        *,
        hidden: Iterable[Path] = (),
        hidden_folders: Iterable[Path] = (),
        guarded: Iterable[Path] = (),
        skills: Iterable[Path] = (),
        exemptions: Sequence[Exemption] = (),
        has_checklists: bool = False,
        cleaner: Cleaner = NO_SECRETS,
    ) -> None:
        self.root, self.cleaner = real_path(root), cleaner
        self._hidden = [real_path(path) for path in hidden]
        self._hidden_folders = [real_path(path) for path in hidden_folders]
        self._guarded = [real_path(path) for path in guarded]
        self._exemptions, self._has_checklists = exemptions, has_checklists
        # Where each leads now, so that changing a link later opens nothing else.
        self._skills = {folder: real_path(folder) for folder in skills}
        self._base, self._shown_as = self.root, Path()
        self.checklist: Path | None = None
        self.uploads: Path | None = None
        self._look_again()

    def for_call(self, session_id: str, owner: str | None = None) -> Self:
        """As it is now, and with that conversation's own checklist and its owner's uploads."""
        view = copy(self)
        view._look_again()  # noqa: SLF001
        view.uploads = self.root / uploads_of(owner) if owner else None
        if self._has_checklists:
            view.checklist = real_path(self.root / TODO_FOLDER) / checklist_name(session_id)
        return view

    def to_read(self, given: str, notes: Mapping[str, str]) -> Self:
        """For a path into a loaded skill outside the workspace, a view that is bounded by that skill."""
        if (
            "\0" in given
            or not self._skills
            or (path := real_path(self._spelt(given))).is_relative_to(self.root)
        ):
            return self
        for folder, real in self._skills.items():
            if path.is_relative_to(real) and skill_note(folder) in notes:
                view = copy(self)
                view.root = real
                view._shown_as = folder.relative_to(self.root) if folder.is_relative_to(self.root) else folder  # noqa: SLF001
                view._look_again()  # noqa: SLF001
                return view
        return self

    def resolve(self, given: str) -> Path:
        """The real path behind what the model wrote, with `..` and symbolic links followed."""
        if "\0" in given:
            raise IrisToolError("A path can't contain a NUL character.")
        path = real_path(self._spelt(given))
        if not path.is_relative_to(self.root):
            raise IrisToolError(f"'{given}' is outside the workspace. {self._relative_hint(given)}")
        if self.hides(path) or is_store_file(path):
            raise IrisToolError(f"'{given}' holds Iris's own storage or credentials, and is closed to tools.")
        return path

    def name(self, path: Path) -> str:
        return (self._shown_as / path.relative_to(self.root)).as_posix()

    def hides(self, path: Path) -> bool:
        """Of a real path in the workspace."""
        is_own = self.checklist is not None and path in (self.checklist, self.checklist.parent)
        is_own = is_own or (self.uploads is not None and path.is_relative_to(self.uploads))
        if not is_own and self.private.is_state(path):
            return True
        return self._is_one_of(path, self._hidden) or self._is_within(path, self._hidden_folders)

    def hidden_signs(self) -> tuple[set[str], set[int]]:
        """The names, in lower case, and the inode numbers of what it was told to hide."""
        paths = [*self._hidden, *self._hidden_folders]
        marks = (mark for path in paths for mark in self._marks(path))
        return {path.name.casefold() for path in paths}, {m[1] for m in marks if isinstance(m, tuple)}

    def secret_reason(self, given: str) -> str | None:
        path, spelt = self.resolve(given), self._spelt(given)
        names = [real_path(spelt.parent) / spelt.name]
        if spelt.parent.is_symlink():
            # As a folder such as `.aws` may be.
            names.append(real_path(spelt.parent.parent) / spelt.parent.name / spelt.name)
        return f"{self.name(path)} may hold secrets" if any(map(self.private.is_secret, names)) else None

    def guard_reason(self, given: str, path: Path) -> str | None:
        if ".git" in (part.casefold() for part in (*Path(given).parts, *path.relative_to(self.root).parts)):
            return "it is inside .git, which can make git run commands"
        if self._is_within(path, self._guarded):
            return "it is part of this agent's own configuration"
        return None

    def _look_again(self) -> None:
        self.private, self._marks = PrivateFiles(self.root, self._exemptions, self._guarded), cache(_marks_of)

    def _is_within(self, path: Path, folders: Sequence[Path]) -> bool:
        return bool(folders) and any(self._is_one_of(place, folders) for place in (path, *path.parents))

    def _is_one_of(self, path: Path, others: Iterable[Path]) -> bool:
        marks = self._marks(path)
        return any(marks & self._marks(other) for other in others)

    def _spelt(self, given: str) -> Path:
        # macOS saves an accent as a character of its own, which a model reads but doesn't write.
        spellings = (self._base / name for name in (given, normalize("NFD", given)))
        return next(filter(os.path.lexists, spellings), self._base / given)

    def _relative_hint(self, given: str) -> str:
        """Models often invent a home folder in front of a right path."""
        parts = Path(given).parts
        for start in range(1, min(len(parts), 20)):
            guess = real_path(self.root.joinpath(*parts[start:]))
            if guess.is_relative_to(self.root) and os.path.lexists(guess) and not self.hides(guess):
                return f"Use a relative path. Did you mean '{self.name(guess)}'?"
        return "Use a path relative to the workspace."


def _marks_of(path: Path) -> set[str | tuple[int, int]]:
    """Two paths that share one are the same: through a hard link, or where letter case doesn't count."""
    with suppress(OSError):
        status = path.stat()
        return {str(path).casefold(), (status.st_dev, status.st_ino)}
    return {str(path).casefold()}
