"""The `Documents` through which checklists and memory's copy are written."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from iris_disk.claiming import make_private
from iris_domain.documents import SourceDocument
from iris_domain.ports.documents import Documents


@dataclass(frozen=True)
class StateDocuments:
    inner: Documents
    claim: Callable[[Path], None]
    is_on_disk: bool
    """Of a host's own `Documents`, that is known only once a file has appeared."""
    prunes_folders: bool = False
    """Where a folder's name may be a person's."""

    def list(self, folder: Path) -> Sequence[Path]:
        return self.inner.list(folder)

    def read(self, path: Path, *, kind: str) -> SourceDocument:
        return self.inner.read(path, kind=kind)

    def replace(self, path: Path, text: str, *, expected: SourceDocument | None) -> None:
        if self.is_on_disk:
            self.claim(path)
        self.inner.replace(path, text, expected=expected)
        if not self.is_on_disk and path.exists():
            self.claim(path)
        make_private(path)

    def exists(self, path: Path) -> bool:
        return self.inner.exists(path)

    def delete(self, path: Path) -> None:
        self.inner.delete(path)
        if self.prunes_folders:
            with suppress(OSError):
                path.parent.rmdir()
