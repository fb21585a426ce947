"""What JSON and TOML have in common: nested lists and mappings, read with the place of each value."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from iris._loading.problems import MAX_PROBLEMS
from iris._loading.yaml_reader import MAX_DEPTH, MAX_KEY_CHARS, MAX_NODES, KeyPath
from iris_domain.config.source import KeyLines
from iris_domain.documents import SourceDocument
from iris_domain.errors import ConfigProblem, IrisConfigError

_SPACE = re.compile(r"\s*+")
_NEVER_SKIPPED = frozenset('{}[]",:=')
_LINE_END = re.compile(r"\r\n|\r|\n")


class Scalar(NamedTuple):
    path: KeyPath
    text: str
    """A string's value. Anything else as it was typed."""
    start: int
    end: int


@dataclass
class ScannedFile:
    name: str
    text: str
    lines: dict[str, int] = field(default_factory=dict)
    data: Any = None
    scalars: list[Scalar] = field(default_factory=list)
    """All but nulls."""
    comments: list[tuple[int, int]] = field(default_factory=list)
    problems: list[ConfigProblem] = field(default_factory=list)
    """Repeated keys. They are reported with whatever else is wrong."""

    @property
    def keys(self) -> KeyLines:
        return KeyLines(self.name, self.lines)


class Scanner(ABC):
    """Its errors never quote the text, which may hold a key."""

    language: ClassVar[str]
    comment: ClassVar[re.Pattern[str]]
    assignment: ClassVar[str]

    def __init__(self, document: SourceDocument) -> None:
        self._with_plain_endings = document.require_text()
        # With its own line endings, so that places are right for redaction.
        self._text = document.text or ""
        self._file = ScannedFile(document.original_path, self._text)
        self._at = self._nodes = self._counted_to = 0
        self._line_reached = 1

    @abstractmethod
    def read(self) -> ScannedFile: ...

    @abstractmethod
    def _key(self) -> tuple[str, ...]: ...

    @abstractmethod
    def _scalar(self) -> Any: ...

    def _value(self, path: KeyPath) -> Any:
        if self._take("{"):
            mapping: dict[str | int, Any] = {}
            lines: dict[KeyPath, int] = {}
            for _ in self._items("}"):
                line = self._line()
                key, value = self._member(path)
                if key in lines and len(self._file.problems) < MAX_PROBLEMS:
                    problem = self._file.keys.problem(_dotted(key), f"repeats line {lines[key]}")
                    self._file.problems.append(problem.model_copy(update={"line": line}))
                lines.setdefault(key, line)
                mapping[key[-1]] = value
            return mapping
        if self._take("["):
            return [self._value(self._enter((*path, index))) for index in self._items("]")]
        start = self._at
        value = self._scalar()
        if value is not None:
            text = value if isinstance(value, str) else self._text[start : self._at]
            self._file.scalars.append(Scalar(path, text, start, self._at))
        return value

    def _member(self, parent: KeyPath) -> tuple[KeyPath, Any]:
        path = self._enter((*parent, *self._key()))
        if not self._take(self.assignment):
            raise self._unexpected(f"'{self.assignment}' after the key")
        return path, self._value(path)

    def _items(self, closer: str) -> Iterator[int]:
        index = 0
        while not self._take(closer):
            if index and not self._take(","):
                raise self._unexpected(f"',' or '{closer}'")
            if index and self._take(closer):
                return
            self._skip()
            yield index
            index += 1

    def _enter(self, path: KeyPath) -> KeyPath:
        self._count(len(path))
        if len(key := _dotted(path)) > MAX_KEY_CHARS:
            raise self._error(f"has a key of more than {MAX_KEY_CHARS:,} characters")
        self._file.lines.setdefault(key, self._line())
        return path

    def _count(self, depth: int = 0) -> None:
        self._nodes += 1
        if self._nodes > MAX_NODES:
            raise self._error(f"is past the limit of {MAX_NODES:,} nodes")
        if depth > MAX_DEPTH:
            raise self._error(f"is nested more than {MAX_DEPTH} deep")

    def _take(self, mark: str) -> bool:
        self._skip()
        found = self._text.startswith(mark, self._at)
        self._at += len(mark) if found else 0
        return found

    def _match(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self._text, self._at)
        self._at = found.end() if found else self._at
        return found[0] if found else ""

    def _skip(self) -> None:
        if self._text[self._at : self._at + 1] in _NEVER_SKIPPED:
            return
        self._match(_SPACE)
        while comment := self._match(self.comment):
            self._count()
            self._file.comments.append((self._at - len(comment), self._at))
            self._match(_SPACE)

    def _line(self) -> int:
        self._line_reached += len(_LINE_END.findall(self._text, self._counted_to, self._at))
        self._counted_to = self._at
        return self._line_reached

    def _unexpected(self, wanted: str) -> IrisConfigError:
        mark = self._text[self._at : self._at + 1]
        if not mark:
            hint = ", but the file ends"
        elif mark == "`":
            hint = ". Remove the Markdown fence"
        elif mark in "“”‘’，：":
            hint = f". Use plain punctuation, not {mark}"
        else:
            hint = ""
        return self._error(f"is not valid {self.language}: expected {wanted}{hint}.")

    def _error(self, message: str) -> IrisConfigError:
        return IrisConfigError.at(self._file.name, message, line=self._line())


def _dotted(path: KeyPath) -> str:
    return ".".join(map(str, path))
