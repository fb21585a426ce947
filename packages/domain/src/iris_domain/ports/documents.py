"""The port to the files that shape a run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from pydantic import JsonValue

from iris_domain.documents import SourceDocument


class Documents(Protocol):
    """Paths are absolute."""

    def list(self, folder: Path) -> Sequence[Path]:
        """The folder's entries, sorted. A folder that doesn't exist has none."""
        ...

    def read(self, path: Path, *, kind: str) -> SourceDocument:
        """Raises `IrisConfigError` for a file that is missing, unreadable or over 1 MiB."""
        ...

    def replace(self, path: Path, text: str, *, expected: SourceDocument | None) -> None:
        """Write the file in one step if it is still `expected`, or absent for `None`.

        Raises `IrisConflictError` otherwise.
        """
        ...

    def exists(self, path: Path) -> bool: ...

    def delete(self, path: Path) -> None:
        """One that doesn't exist is no error."""
        ...


class ConfigEditor(Protocol):
    """Each raises `IrisConfigError` for a YAML that isn't valid, or wouldn't be."""

    def values(self, document: SourceDocument) -> Mapping[str, JsonValue]:
        """By dotted key."""
        ...

    def edited(self, document: SourceDocument, changes: Mapping[str, JsonValue]) -> str: ...

    def redacted(self, document: SourceDocument) -> SourceDocument: ...
