"""Patterns for files, as in `.gitignore`, matched at the pace of a directory listing."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path

from pathspec import GitIgnoreSpec
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from iris_domain.cleaning import well_formed
from iris_domain.documents import MAX_DOCUMENT_BYTES, marked_encoding
from iris_domain.errors import IrisToolError
from iris_files.sieves import Test, finder

_BRACES = re.compile(r"(?<!\\)\{([^{}]*,[^{}]*)\}")
_MAX_ALTERNATIVES = 100


class Patterns:
    """pathspec tries one pattern after another. So it is asked only where two of them disagree."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines
        translated = list(map(_translated, lines))
        self._takes, self._spares = (
            _any_of([regex for regex, takes in translated if regex and takes is sign])
            for sign in (True, False)
        )

    def verdict(self, path: str) -> bool | None:
        """`None` if no pattern fits. A folder's path ends with a slash."""
        path = well_formed(path)
        if self._takes and self._spares:
            if not self._spares(path):
                return self._takes(path) or None
            if not self._takes(path):
                return False
        return self._spec.check_file(path).include

    @cached_property
    def _spec(self) -> GitIgnoreSpec:
        return GitIgnoreSpec.from_lines(filter(_is_valid, self._lines), backend="simple")


def ignore_rules(file: Path) -> Patterns | None:
    try:
        data = file.read_bytes() if file.is_file() and file.stat().st_size <= MAX_DOCUMENT_BYTES else b""
    except OSError:
        return None
    return _rules_of(data) if data else None


def file_filter(pattern: str, folder: str) -> Test | None:
    """For paths under `folder`. The pattern may be written from there, or from the workspace."""
    if not pattern.strip():
        return None
    wanted, lines = not pattern.startswith("!"), _alternatives(pattern.removeprefix("!").removeprefix("./"))
    if not all(map(_is_valid, lines)):
        raise IrisToolError(f"'{pattern}' is not a valid file pattern. Write one such as *.txt.")
    # `*.csv` finds REPORT.CSV too. A capital in the pattern is taken at its word.
    spelt, verdict = str.lower if pattern.islower() else str, Patterns(lines).verdict
    return lambda path: bool(verdict(spelt(path)) or (folder and verdict(spelt(folder + path)))) is wanted


def _alternatives(pattern: str) -> list[str]:
    """`*.{js,ts}` is two patterns. It is also itself, since a name may hold braces."""
    lines = [pattern]
    for line in lines:
        if found := _BRACES.search(line):
            lines += (line[: found.start()] + one + line[found.end() :] for one in found[1].split(","))
        if len(lines) > _MAX_ALTERNATIVES:
            raise IrisToolError(
                f"The file pattern has over {_MAX_ALTERNATIVES} alternatives. Use a * instead."
            )
    return lines


@lru_cache(maxsize=256)
def _rules_of(data: bytes) -> Patterns:
    mark, encoding = marked_encoding(data)
    return Patterns(data[len(mark) :].decode(encoding, "replace").splitlines())


def _any_of(regexes: Sequence[str]) -> Test | None:
    # A group's name can't be used twice.
    return finder(re.sub(r"\(\?P<\w+>", "(?:", "|".join(regexes))) if regexes else lambda path: False


def _translated(line: str) -> tuple[str | None, bool | None]:
    """git passes over a malformed pattern."""
    try:
        regex, takes = GitIgnoreSpecPattern.pattern_to_regex(line)
    except ValueError:
        return None, None
    return regex, takes


def _is_valid(line: str) -> bool:
    try:
        GitIgnoreSpecPattern(line)
    except (ValueError, re.error):
        return False
    return True
