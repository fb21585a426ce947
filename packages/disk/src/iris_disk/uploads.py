"""Files that people give an agent. Those of one conversation are in one folder."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex
from unicodedata import category

from iris_disk.claiming import claim
from iris_domain.errors import IrisInputError, IrisRunStateError, IrisStoreError
from iris_domain.state_files import (
    STATE_FOLDER,
    UPLOAD_ID_DIGITS,
    UPLOAD_SESSION_DIGITS,
    UPLOADS_FOLDER,
    uploads_of,
)
from iris_domain.values import digest_of

MAX_NAME_BYTES = 200


@dataclass(frozen=True)
class UploadFiles:
    workspace: Path

    def save(self, name: str, data: bytes, owner: str | None, session_id: str | None) -> str:
        # A screenshot's name has a narrow space, which Python doesn't count as printable.
        name = "".join(" " if category(character) == "Zs" else character for character in name)
        if not name.isprintable() or {*name} & {*"/\\:"} or not name.strip(". "):
            raise IrisInputError("name must be a file's name, with no folder, colon or control character.")
        if len(name.encode()) > MAX_NAME_BYTES:
            raise IrisInputError(f"name may have up to {MAX_NAME_BYTES} bytes.")
        top = self._top(owner)
        path = (
            (top / _folder_name(session_id) if session_id else top) / token_hex(UPLOAD_ID_DIGITS // 2) / name
        )
        # A command may have put a link there. Behind one, an owner's file would be anyone's.
        if not path.resolve().is_relative_to(path if owner else self.workspace):
            raise IrisRunStateError("The workspace's uploads folder leads out of the workspace.")
        with _reported("saved"):
            if owner:
                claim(top.parents[1], [UPLOADS_FOLDER])
            top.parent.mkdir(0o700, parents=True, exist_ok=True)
            path.parent.mkdir(parents=True)
            with path.open("xb") as file:
                file.write(data)
        return path.relative_to(self.workspace).as_posix()

    def erase_session(self, session_id: str) -> None:
        name = _folder_name(session_id)
        for folder in (
            self._top(None) / name,
            *self.workspace.glob(f"{STATE_FOLDER}/{UPLOADS_FOLDER}/*/{name}"),
        ):
            self._remove(folder)

    def erase_owner(self, owner: str) -> None:
        self._remove(self._top(owner))

    def is_loose(self, path: str, owner: str | None) -> bool:
        file = self.workspace / path
        return file.parent.parent == self._top(owner) and self._is_inside(file.parent) and file.is_file()

    def erase_loose(self, path: str) -> None:
        """Only the file, since nothing proves that its folder is Iris's."""
        with _reported("erased"):
            (file := self.workspace / path).unlink(missing_ok=True)
        with suppress(OSError):
            file.parent.rmdir()

    def _top(self, owner: str | None) -> Path:
        return self.workspace / (uploads_of(owner) if owner else UPLOADS_FOLDER)

    def _is_inside(self, folder: Path) -> bool:
        return not folder.is_symlink() and folder.resolve().is_relative_to(self.workspace)

    def _remove(self, folder: Path) -> None:
        if folder.is_dir() and self._is_inside(folder):
            with _reported("erased"):
                shutil.rmtree(folder)


def _folder_name(session_id: str) -> str:
    return digest_of(session_id.encode())[:UPLOAD_SESSION_DIGITS]


@contextmanager
def _reported(done: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise IrisStoreError(f"The upload can't be {done}: {error.strerror}.") from None
