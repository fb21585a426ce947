"""`list_files` and `grep_search`."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field

from iris_domain.secret_files import has_secret_name, may_be_private_key
from iris_domain.tools import CallReview, ToolResult
from iris_files.matching import Matcher
from iris_files.operation import MAX_RESULT_CHARS, Notes, Operation
from iris_files.patterns import file_filter
from iris_files.text_files import require_file
from iris_files.walking import Listing, walk
from iris_files.workspace import Workspace

SEARCH_SECONDS = 10.0
MAX_CONTEXT_LINES = 50
_NAMED_FILES = 5

# A piece of the report, and whether it counts towards `max_results`.
_Entry = tuple[str, bool]


class _Search(Operation):
    if TYPE_CHECKING:
        # Declared by each tool, since the order of the fields is that of its schema.
        path: str

    def review_bounds(self, workspace: Workspace, notes: Notes) -> CallReview:
        workspace.to_read(self.path, notes).resolve(self.path)
        return CallReview()


class ListFiles(_Search):
    """List the files in a folder and all its subfolders."""

    tool_name = "list_files"

    path: str = Field(default=".", description="A folder, relative to the workspace.")
    pattern: str = Field(default="", description="Only the files that match, such as *.txt.")
    max_results: int = Field(default=200, ge=1)

    def run(self, workspace: Workspace, notes: Notes) -> ToolResult:
        workspace, deadline = workspace.to_read(self.path, notes), time.monotonic() + SEARCH_SECONDS
        start = _start(workspace, self.path)
        paths: Iterable[Path] = [start]
        if start.is_dir():
            listings = _listings(workspace, start, self.pattern, deadline)
            paths = (Path(entry) for listing in listings for entry in listing.files)
        names = ((workspace.name(path), True) for path in paths if not workspace.hides(path))
        return _report(names, self.max_results, "No files found.")


class GrepSearch(_Search):
    """Search inside files. Gives file:line:text for each line that matches."""

    tool_name = "grep_search"

    pattern: str = Field(description="A regular expression.")
    path: str = Field(default=".", description="A file or folder, relative to the workspace.")
    glob: str = Field(default="", description="Only the files that match, such as *.py or *.{js,ts}.")
    context: int = Field(default=0, ge=0, le=MAX_CONTEXT_LINES, description="Lines to show around a match.")
    ignore_case: bool = False
    max_results: int = Field(default=200, ge=1)

    def run(self, workspace: Workspace, notes: Notes) -> ToolResult:
        workspace, deadline = workspace.to_read(self.path, notes), time.monotonic() + SEARCH_SECONDS
        start = _start(workspace, self.path)
        matcher = Matcher(self.pattern, workspace.cleaner, deadline, ignore_case=self.ignore_case)
        skipped: list[str] = []
        files: Iterable[Path] = [start]
        if start.is_dir():
            listings = _listings(workspace, start, self.glob, deadline)
            found = map(Path, filter(matcher.may_match, _not_secret(workspace, start, listings, skipped)))
            files = (path for path in found if not workspace.hides(path))
        elif workspace.secret_reason(self.path):
            files, skipped = [], [workspace.name(start)]
        result = _report(self._hits(workspace, matcher, files), self.max_results, "No matches found.")
        return result.model_copy(update={"text": result.text + _skipped_remark(skipped)})

    def _hits(self, workspace: Workspace, matcher: Matcher, files: Iterable[Path]) -> Iterator[_Entry]:
        """As grep prints them: a dash for a colon in a line of context, and -- where lines are left out."""
        last = None
        for path in files:
            name = workspace.name(path)
            for group in matcher.groups(path, self.context):
                is_apart = self.context and last not in (None, (path, group[0].number - 1))
                lines = [
                    (":" if line.is_match else "-").join((name, str(line.number), line.text))
                    for line in group
                ]
                yield "\n".join(["--", *lines] if is_apart else lines), group[-1].is_match
                last = path, group[-1].number


def _start(workspace: Workspace, given: str) -> Path:
    path = workspace.resolve(given)
    return path if path.is_dir() else require_file(workspace, given)


def _listings(workspace: Workspace, start: Path, pattern: str, deadline: float) -> Iterator[Listing]:
    name = workspace.name(start)
    return walk(workspace, start, file_filter(pattern, "" if name == "." else f"{name}/"), deadline)


def _not_secret(
    workspace: Workspace, start: Path, listings: Iterator[Listing], skipped: list[str]
) -> Iterator[str]:
    """The others are added to `skipped`. Only a link, its target or a telling name needs a closer look."""
    private = workspace.private
    above = (folder for folder in start.parents if folder.is_relative_to(workspace.root))
    targets = {target.as_posix() for folder in above for target in private.link_targets(folder)}
    for listing in listings:
        if listing.has_links:
            targets.update(target.as_posix() for target in private.link_targets(Path(listing.folder)))
        folder = listing.folder[:-1].rpartition("/")[2]
        for entry in listing.files:
            is_named = has_secret_name(folder, entry.name) or may_be_private_key(folder, entry.name)
            if not (is_named or entry.is_symlink() or entry.path in targets) or not private.is_secret(
                Path(entry)
            ):
                yield entry.path
            elif not workspace.hides(Path(entry)):
                skipped.append(workspace.name(Path(entry)))


def _skipped_remark(names: list[str]) -> str:
    if not names:
        return ""
    more = f" and {len(names) - _NAMED_FILES} more" * (len(names) > _NAMED_FILES)
    return f"\n[Not searched, as they may hold secrets: {', '.join(names[:_NAMED_FILES])}{more}.]"


def _report(entries: Iterable[_Entry], max_results: int, if_none: str) -> ToolResult:
    shown: list[str] = []
    room, count = MAX_RESULT_CHARS, 0
    try:
        for text, counts in entries:
            room -= len(text) + 1
            if (counts and count == max_results) or room < 0:
                shown.append(f"[There are more than these {count}. Narrow the path or the pattern.]")
                break
            shown.append(text)
            count += counts
    except TimeoutError:
        remark = (
            f"[Stopped at the time limit of {SEARCH_SECONDS:g} s. Narrow the path, or simplify the pattern.]"
        )
        return ToolResult(text="\n".join([*shown, remark]), is_error=not shown)
    return ToolResult(text="\n".join(shown) or if_none)
