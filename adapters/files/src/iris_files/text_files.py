"""Text files as people save them: any common encoding, with or without a mark, LF or CRLF."""

import hashlib
import io
import stat
from itertools import islice
from pathlib import Path
from typing import Any

from iris_domain.cleaning import Cleaner, well_formed
from iris_domain.encodings import Encoding, encoding_of
from iris_domain.errors import IrisToolError, nearest
from iris_files.workspace import Workspace

MAX_EDIT_BYTES = 10 * 1024 * 1024
_MASKED_CHARS = 64 * 1024


def detect_encoding(path: Path) -> Encoding | None:
    """`None` for a binary file."""
    with path.open("rb") as file:
        return encoding_of(file.read(MAX_EDIT_BYTES))


def open_text(path: Path, encoding: Encoding, cleaner: Cleaner) -> io.TextIOWrapper:
    """For reading, with every line ending turned into `\\n`, and masked before any page or piece is cut."""
    file = path.open("rb")
    file.seek(len(encoding.mark))
    text = io.TextIOWrapper(file, encoding.name, errors="replace")
    return io.TextIOWrapper(io.BufferedReader(_Masked(text, cleaner)), "utf-8") if cleaner.secrets else text


class _Masked(io.RawIOBase):
    def __init__(self, file: io.TextIOWrapper, cleaner: Cleaner) -> None:
        self._file, self._cleaner = file, cleaner
        self._ready, self._held = io.BytesIO(), ""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (size := self._ready.readinto(buffer)):
            if piece := self._file.read(_MASKED_CHARS):
                text, self._held = self._cleaner.split_stream(self._held + piece)
            elif self._held:
                text, self._held = self._cleaner.text(self._held), ""
            else:
                break
            self._ready = io.BytesIO(text.encode())
        return size

    def close(self) -> None:
        self._file.close()
        super().close()


def require_file(workspace: Workspace, given: str) -> Path:
    path = workspace.resolve(given)
    try:
        mode = path.stat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        raise IrisToolError(f"There is no file '{given}'.{_missing_hint(workspace, path)}") from None
    if stat.S_ISDIR(mode):
        raise IrisToolError(f"'{given}' is a folder, not a file.{_missing_hint(workspace, path / '_')}")
    if not stat.S_ISREG(mode):
        raise IrisToolError(f"'{given}' is a device, pipe or socket, not a file.")
    return path


def require_encoding(path: Path, given: str) -> Encoding:
    if encoding := detect_encoding(path):
        return encoding
    raise IrisToolError(f"'{given}' is a binary file ({path.stat().st_size:,} bytes), not text.")


def fingerprint(path: Path) -> str:
    """Changes when the file does. A file too large to edit is not hashed at every page."""
    status = path.stat()
    if status.st_size > MAX_EDIT_BYTES:
        return f"{status.st_size}@{status.st_mtime_ns}"
    return content_fingerprint(path.read_bytes())


def content_fingerprint(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def note_key(workspace: Workspace, path: Path) -> str:
    """Under this key, a conversation notes the fingerprint of a file as it last saw it."""
    return well_formed(f"file:{workspace.name(path)}")


def _missing_hint(workspace: Workspace, path: Path) -> str:
    folder = next((parent for parent in path.parents if parent.is_dir()), workspace.root)
    if not folder.is_relative_to(workspace.root):
        return ""
    entries = sorted(entry for entry in islice(folder.iterdir(), 1000) if not workspace.hides(entry))
    if match := nearest(path.name, (entry.name for entry in entries)):
        return f" Did you mean '{workspace.name(folder / match)}'?"
    names = [workspace.name(entry) + "/" * entry.is_dir() for entry in entries if entry.name[0] != "."]
    return f" Nearby are: {', '.join(names[:20])}." if names else ""
