"""`list_files` and `grep_search`."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import regex
from pydantic import Field

from iris_domain.cleaning import Cleaner
from iris_domain.errors import IrisToolError
from iris_domain.tools import ToolResult
from iris_files.operation import MAX_RESULT_CHARS, Notes, Operation
from iris_files.text_files import detect_encoding, open_text, require_file
from iris_files.walking import compile_pattern, walk
from iris_files.workspace import Workspace

SEARCH_SECONDS = 10.0
_SHOWN_CHARS = 300
_LINE_CHARS = 4 * 1024 * 1024
_OVERLAP_CHARS = 1024 * 1024
_NAMED_FILES = 5
# The regex library unrolls counted repeats as it compiles, with no time limit.
_MAX_REPEATS = 100_000


class ListFiles(Operation):
    """List the files in a folder and all its subfolders."""

    tool_name = "list_files"

    path: str = Field(default=".", description="A folder, relative to the workspace.")
    pattern: str = Field(default="", description="Only the files that match, such as *.txt.")
    max_results: int = Field(default=200, ge=1)

    def run(self, workspace: Workspace, notes: Notes) -> ToolResult:
        start, deadline = _start(workspace, self.path), time.monotonic() + SEARCH_SECONDS
        spec = compile_pattern(self.pattern) if self.pattern.strip() else None
        # `*.csv` finds REPORT.CSV too. A capital in the pattern is taken at its word.
        spelt = str.lower if self.pattern.islower() else str

        def names() -> Iterator[str]:
            for path in walk(workspace, start):
                _time_left(deadline)
                name = workspace.name(path)
                if not spec or any(spec.match_file(spelt(n)) for n in (name, str(path.relative_to(start)))):
                    yield name

        return _report(names(), self.max_results, "No files found.")


class GrepSearch(Operation):
    """Search inside files. Gives file:line:text for each line that matches."""

    tool_name = "grep_search"

    pattern: str = Field(description="A regular expression. Start it with (?i) to ignore case.")
    path: str = Field(default=".", description="A file or folder, relative to the workspace.")
    max_results: int = Field(default=200, ge=1)

    def run(self, workspace: Workspace, notes: Notes) -> ToolResult:
        start, deadline = _start(workspace, self.path), time.monotonic() + SEARCH_SECONDS
        pattern = self._compiled()
        skipped: list[str] = []

        def hits() -> Iterator[str]:
            for path in walk(workspace, start):
                name = workspace.name(path)
                if workspace.secret_reason(self.path) if path == start else workspace.private.is_secret(path):
                    skipped.append(name)
                else:
                    for number, text in _matching_lines(path, pattern, workspace.cleaner, deadline):
                        yield f"{name}:{number}:{text}"

        result = _report(hits(), self.max_results, "No matches found.")
        return result.model_copy(update={"text": result.text + _skipped_remark(skipped)})

    def _compiled(self) -> regex.Pattern[str]:
        repeats = 1
        for count in regex.findall(r"\{(\d{1,18})\d*(?:,\d*)?\}", self.pattern):
            repeats *= max(int(count), 1)
        if repeats > _MAX_REPEATS and regex.search(r"\)\{|\{\d{6}", self.pattern):
            raise IrisToolError("pattern repeats too many times. Use + or * instead of large counts.")
        try:
            return regex.compile(self.pattern)
        except (regex.error, RecursionError) as error:
            raise IrisToolError(
                f"pattern is not a valid regular expression: {error}. Put \\ before a literal ( [ * + or ?"
            ) from None


def _start(workspace: Workspace, given: str) -> Path:
    path = workspace.resolve(given)
    return path if path.is_dir() else require_file(workspace, given)


def _time_left(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return seconds


def _matching_lines(
    path: Path, pattern: regex.Pattern[str], cleaner: Cleaner, deadline: float
) -> Iterator[tuple[int, str]]:
    _time_left(deadline)
    try:
        if (encoding := detect_encoding(path)) is None:
            return
        file = open_text(path, encoding, cleaner)
    except OSError:
        return
    with file:
        number = 0
        while line := file.readline(_LINE_CHARS):
            number += 1
            if (shown := _first_match(line, file, pattern, deadline)) is not None:
                yield number, shown


def _first_match(text: str, file: TextIO, pattern: regex.Pattern[str], deadline: float) -> str | None:
    """In the line that begins with `text`, which is read to its end. A long one is searched in pieces."""
    shown, begin = None, 0
    while True:
        more = "" if text.endswith("\n") else file.readline(_LINE_CHARS)
        line, seconds = text.removesuffix("\n"), _time_left(deadline)
        match = pattern.search(line, begin, timeout=seconds, concurrent=True) if shown is None else None
        # One near the end is judged with the next piece, as the line doesn't really end here.
        if match and not (more and match.start() >= len(line) - _OVERLAP_CHARS):
            start = max(0, match.start() - _SHOWN_CHARS // 3) if len(line) > _SHOWN_CHARS else 0
            end = start + _SHOWN_CHARS
            shown = "…" * (start > 0) + line[start:end] + "…" * (end < len(line))
        if not more:
            return shown
        # With some text before `begin`, so that ^ doesn't match there.
        text, begin = text[-_OVERLAP_CHARS - _SHOWN_CHARS :] + more, _SHOWN_CHARS


def _skipped_remark(names: list[str]) -> str:
    if not names:
        return ""
    more = f" and {len(names) - _NAMED_FILES} more" * (len(names) > _NAMED_FILES)
    return f"\n[Not searched, as they may hold secrets: {', '.join(names[:_NAMED_FILES])}{more}.]"


def _report(lines: Iterator[str], max_results: int, if_none: str) -> ToolResult:
    shown: list[str] = []
    room = MAX_RESULT_CHARS
    try:
        for line in lines:
            room -= len(line) + 1
            if len(shown) == max_results or room < 0:
                shown.append(f"[There are more than these {len(shown)}. Narrow the path or the pattern.]")
                break
            shown.append(line)
    except TimeoutError:
        remark = (
            f"[Stopped at the time limit of {SEARCH_SECONDS:g} s. Narrow the path, or simplify the pattern.]"
        )
        return ToolResult(text="\n".join([*shown, remark]), is_error=not shown)
    return ToolResult(text="\n".join(shown) or if_none)
