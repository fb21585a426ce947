"""Reading each file once, so that what is described is what was parsed."""

from collections.abc import Iterable
from pathlib import Path

from iris_domain.config.source import KeyLines
from iris_domain.documents import SourceDocument
from iris_domain.errors import IrisConfigError
from iris_domain.ports.documents import Documents


class Captures:
    def __init__(self, documents: Documents, earlier: Iterable[SourceDocument] = ()) -> None:
        self._source = documents
        self._earlier = {(document.kind, document.original_path): document for document in earlier}
        self.used: list[SourceDocument] = []

    def read(self, path: Path, *, kind: str) -> SourceDocument:
        key = (kind, str(path))
        document = self._earlier[key] = self._earlier.get(key) or self._source.read(path, kind=kind)
        if document not in self.used:
            self.used.append(document)
        return document

    def exists(self, path: Path) -> bool:
        return self._source.exists(path)

    def read_named(self, path: Path, kind: str, named_in: KeyLines, key: str) -> SourceDocument:
        """A file that can't be read is an error at the key that names it."""
        try:
            return self.read(path, kind=kind)
        except IrisConfigError as error:
            raise IrisConfigError(named_in.problem(key, str(error))) from None
