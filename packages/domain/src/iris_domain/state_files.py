"""The names of the files in which Iris keeps its state."""

import re
from pathlib import Path

from iris_domain.values import digest_of

STATE_FOLDER = ".iris"
PROMPTS_FOLDER, CHECKLISTS_FOLDER, MEMORY_FOLDER, UPLOADS_FOLDER = "prompts", "todos", "memory", "uploads"
"""Inside `STATE_FOLDER`. The first is the user's, and no state."""
PLACES_FILE = "places.json"
MARKER = ".iris-state"
"""Lists the entries of its folder that are state, so that other agents know them at any path."""

UPLOAD_ID_DIGITS, UPLOAD_SESSION_DIGITS = 12, 16
"""An upload is `SESSION/ID/NAME`, or `ID/NAME` if it is of no conversation. Both folders are hexadecimal."""
ATTACHED_FOLDER = rf"^Attached file: (\S*/[0-9a-f]{{{UPLOAD_ID_DIGITS}}}/)"
"""A pattern for the line by which an input names an upload, up to the file's name."""

SQLITE_SUFFIXES = ("", "-wal", "-shm", "-journal")
JOURNAL_MARK, MEMORY_MARK, REWIND_MARK = b"Iris", b"IrMe", b"IrRe"
"""The application ids of the kinds of database."""

COPY_HEADING = "<!-- A copy. Change memory with `iris memory`."
COPY_PAGE = re.compile(r"(?:[0-9]{4,}|overview)(?:\.edited-\w+)?\.md")


def checklist_name(session_id: str) -> str:
    return f"{file_name_for(session_id)}.md"


def uploads_of(owner: str) -> Path:
    """From the workspace. It is state, and so closed to everyone else's tools."""
    return Path(STATE_FOLDER, UPLOADS_FOLDER, digest_of(owner.encode())[:24])


def database_files(path: Path) -> tuple[Path, ...]:
    return tuple(Path(f"{path.resolve()}{suffix}") for suffix in SQLITE_SUFFIXES)


def is_iris_database(header: bytes) -> bool:
    return header.startswith(b"SQLite format 3\0") and header[68:72] in (
        JOURNAL_MARK,
        MEMORY_MARK,
        REWIND_MARK,
    )


_PLAIN = re.compile(r"(?!(con|prn|aux|nul|com[0-9]|lpt[0-9])$)[a-z0-9_][a-z0-9_-]{0,63}")


def file_name_for(identifier: str) -> str:
    """Different identifiers get different names, even where letter case doesn't count."""
    if _PLAIN.fullmatch(identifier):
        return identifier
    readable = re.sub(r"\W+", "-", identifier)[:40].strip("-")
    return f"{readable}+{digest_of(identifier.encode())[:12]}"
