"""Where a configuration came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from iris_domain.config.origins import ValueOrigin
from iris_domain.documents import SourceDocument
from iris_domain.errors import ConfigProblem

# The line and column of a start, then of an end, all from 0.
Span = tuple[int, int, int, int]


@dataclass(frozen=True)
class KeyLines:
    """The line of each dotted key in a file, for errors that point at it."""

    file: str | None = None
    lines: Mapping[str, int] = field(default_factory=dict)
    spans: Mapping[str, Span] = field(default_factory=dict)
    """Where each scalar value is written, for redaction."""
    inherited: Mapping[str, str] = field(default_factory=dict)
    """For each key that comes from a file which this one extends, that file."""
    cut_short: tuple[str, ...] = ()
    """The keys whose unquoted value ends at a `#` that may have been meant as text."""

    def file_of(self, key: str) -> str | None:
        return self.inherited.get(self._written(key), self.file)

    def folder_of(self, key: str, own: Path) -> Path:
        """What a relative path at this key starts from."""
        file = self.inherited.get(self._written(key))
        return Path(file).parent if file else own

    def problem(self, key: str, message: str, suggestion: str | None = None) -> ConfigProblem:
        """A key that isn't in the file is placed at its nearest parent."""
        line = self.lines.get(self._written(key))
        return ConfigProblem(
            file=self.file_of(key), line=line, key=key or None, message=message, suggestion=suggestion
        )

    def _written(self, key: str) -> str:
        while key and key not in self.lines:
            key = key.rpartition(".")[0]
        return key


@dataclass(frozen=True)
class ConfigSource:
    """What a loader saw. It travels with the `AgentConfig` that the loader returns."""

    path: Path | None = None
    keys: KeyLines = field(default_factory=KeyLines)
    documents: tuple[SourceDocument, ...] = ()
    """The YAML, those that it extends, and the files that it names. Empty if it was made in Python."""
    loaded: Mapping[str, Any] = field(default_factory=dict)
    """The values as they were loaded, to tell them from those changed in Python afterwards."""
    layers: "tuple[ConfigSource, ...]" = ()
    """The YAML and each that it extends, with the values that it states, even those that are overridden."""
    variables: Mapping[str, ValueOrigin] = field(default_factory=dict)
    """For each key whose value came from a variable."""
    secrets: frozenset[str] = field(default=frozenset(), repr=False)
    """The values of those variables that hold credentials."""
