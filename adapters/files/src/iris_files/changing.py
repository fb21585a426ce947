"""`write_file` and `edit_file`."""

import os
import re
import threading
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from pydantic import Field

from iris_disk.claiming import claim_file, make_private
from iris_domain.cleaning import MASK, Cleaner
from iris_domain.encodings import UTF_8, Encoding
from iris_domain.errors import IrisToolError
from iris_domain.tools import CallReview, Capability, ToolResult
from iris_files.atomic import replace_file
from iris_files.diffs import signed_lines, unified_diff
from iris_files.operation import Notes, Operation
from iris_files.text_files import (
    MAX_EDIT_BYTES,
    content_fingerprint,
    note_key,
    require_encoding,
    require_file,
)
from iris_files.workspace import Workspace

_LINE_END = re.compile(r"\r\n|\r|\n")
_MAX_PLACES = 100_000
_TOO_LARGE = "Not written: the file would be over the limit of 10 MiB."
# Two conversations in this process can't both pass the "unchanged" check and then both write.
_CHANGE_LOCK = threading.Lock()


@dataclass(frozen=True)
class _Change:
    path: Path
    before: str | None
    after: str
    data: bytes
    places: int


class _ChangeFile(Operation):
    capability = Capability.WRITE

    file_path: str = Field(description="Relative to the workspace.")

    @abstractmethod
    def _new_text(self, before: str | None, cleaner: Cleaner) -> tuple[str, int]:
        """And in how many places it differs."""

    @abstractmethod
    def _as_asked(self) -> str:
        """A preview made of the arguments alone."""

    def review(self, workspace: Workspace, notes: Notes) -> CallReview:
        path = workspace.resolve(self.file_path)
        if workspace.secret_reason(self.file_path) and self._needs_file(path):
            # Until a person agrees, neither the preview nor an error may depend on what the file holds.
            self._last_seen(workspace, notes)
            preview = f"[What {workspace.name(path)} holds now is not shown.]\n{self._as_asked()}"
        else:
            change = self._plan(workspace, notes)
            before, after = (workspace.cleaner.text(text) for text in (change.before or "", change.after))
            preview = unified_diff(workspace.name(path), None if change.before is None else before, after)
        return self.review_bounds(workspace, notes).model_copy(update={"preview": preview})

    def review_bounds(self, workspace: Workspace, notes: Notes) -> CallReview:
        path = workspace.resolve(self.file_path)
        reasons = workspace.secret_reason(self.file_path), workspace.guard_reason(self.file_path, path)
        return CallReview(approval_reason=", and ".join(filter(None, reasons)) or None)

    def run(self, workspace: Workspace, notes: Notes) -> ToolResult:
        with _CHANGE_LOCK:
            change = self._plan(workspace, notes)
            if is_checklist := change.path == workspace.checklist:
                claim_file(change.path)
            other_names = 0 if change.before is None else change.path.stat().st_nlink - 1
            replace_file(change.path, change.data)
            if is_checklist:
                make_private(change.path)
        verb = "Created" if change.before is None else "Changed"
        places = f" in {change.places:,} places" if change.places > 1 else ""
        text = f"{verb} {workspace.name(change.path)}{places}."
        if other_names > 0:
            # Writing through them could change files outside the workspace.
            text += f" It had hard links under other names ({other_names}), which still hold the old text."
        return ToolResult(
            text=text, notes={note_key(workspace, change.path): content_fingerprint(change.data)}
        )

    def _plan(self, workspace: Workspace, notes: Notes) -> _Change:
        path = workspace.resolve(self.file_path)
        before, encoding = self._current(workspace, notes) if self._needs_file(path) else (None, UTF_8)
        after, places = self._new_text(before, workspace.cleaner)
        if after.count(MASK) > (before or "").count(MASK):
            raise IrisToolError(
                f"Not written: {MASK} stands for a secret that is hidden from you, and writing it would "
                "destroy the real value. Use edit_file on other parts of the file."
            )
        try:
            data = encoding.mark + after.encode(encoding.name, encoding.keeps_stray_bytes)
        except UnicodeEncodeError as error:
            raise IrisToolError(
                f"Not written: the file's encoding, {encoding.name}, has no '{error.object[error.start]}'."
            ) from None
        if len(data) > MAX_EDIT_BYTES:
            raise IrisToolError(_TOO_LARGE)
        return _Change(path, before, after, data, places)

    def _needs_file(self, path: Path) -> bool:
        return True

    def _last_seen(self, workspace: Workspace, notes: Notes) -> str:
        if (seen := notes.get(note_key(workspace, require_file(workspace, self.file_path)))) is None:
            raise IrisToolError(f"'{self.file_path}' exists. Read it with read_file before you change it.")
        return seen

    def _current(self, workspace: Workspace, notes: Notes) -> tuple[str, Encoding]:
        path = require_file(workspace, self.file_path)
        if path.stat().st_size > MAX_EDIT_BYTES:
            raise IrisToolError(f"'{self.file_path}' is over the limit of 10 MiB for a change.")
        if not os.access(path, os.W_OK):
            raise IrisToolError(f"'{self.file_path}' is read-only.")
        encoding, data = require_encoding(path, self.file_path), path.read_bytes()
        if self._last_seen(workspace, notes) != content_fingerprint(data):
            raise IrisToolError(f"'{self.file_path}' has changed since you read it. Read it again first.")
        body = data[len(encoding.mark) :]
        with suppress(UnicodeError):
            text = body.decode(encoding.name, encoding.keeps_stray_bytes)
            if text.encode(encoding.name, encoding.keeps_stray_bytes) == body:
                return text, encoding
        raise IrisToolError(f"'{self.file_path}' can't be saved again as {encoding.name} without loss.")


class WriteFile(_ChangeFile):
    """Create a text file, or replace all of one that you have read."""

    tool_name = "write_file"

    content: str = Field(description="The whole text of the file.")

    def _needs_file(self, path: Path) -> bool:
        return path.exists()

    def _as_asked(self) -> str:
        return "\n".join(["[All of it is replaced by:]", *signed_lines("+", self.content)])

    def _new_text(self, before: str | None, cleaner: Cleaner) -> tuple[str, int]:
        return _with_endings_of(before or "", self.content), 1


class EditFile(_ChangeFile):
    """Replace one exact piece of text in a file that you have read."""

    tool_name = "edit_file"

    old_string: str = Field(min_length=1, description="Text that occurs exactly once in the file.")
    new_string: str = Field(description="The text to put in its place.")
    replace_all: bool = Field(default=False, description="Replace it wherever it occurs.")

    def _as_asked(self) -> str:
        where = ["[Wherever it occurs:]"] if self.replace_all else []
        return "\n".join([*where, *signed_lines("-", self.old_string), *signed_lines("+", self.new_string)])

    def _new_text(self, before: str | None, cleaner: Cleaner) -> tuple[str, int]:
        text = before or ""
        # `read_file` shows every line ending as \n, so any ending matches any other.
        lines = map(re.escape, _LINE_END.split(self.old_string))
        pattern = re.compile(r"(?:\r\n|\r(?!\n)|(?<!\r)\n)".join(lines))
        found = _outside_secrets(pattern, text, cleaner, overlapping=not self.replace_all)
        if not (spans := list(islice(found, _MAX_PLACES + 1 if self.replace_all else 2))):
            raise IrisToolError(
                "old_string is not in the file. Copy it exactly, with its spaces and capitals."
            )
        if len(spans) > 1 and not self.replace_all:
            raise IrisToolError(
                "old_string is in the file more than once. Include more of the text around it, "
                "or set replace_all."
            )
        if len(spans) > _MAX_PLACES:
            raise IrisToolError(f"Not written: old_string is in the file over {_MAX_PLACES:,} times.")
        if len(spans) * len(self.new_string) > MAX_EDIT_BYTES:
            raise IrisToolError(_TOO_LARGE)
        return _spliced(text, spans, self.new_string), len(spans)


def _outside_secrets(
    pattern: re.Pattern[str], text: str, cleaner: Cleaner, *, overlapping: bool
) -> Iterator[tuple[int, int]]:
    """A match inside a masked key would tell of it, and an edit there would leave a part unmasked."""
    edges = [0, *chain.from_iterable(cleaner.spans(text)), len(text)]
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        while match := pattern.search(text, start, end):
            yield match.span()
            start = match.start() + 1 if overlapping else match.end()


def _spliced(text: str, spans: list[tuple[int, int]], new: str) -> str:
    """In each place, `new` gets the ending of that line, or on an unended last line, of the first."""
    pieces, done, line_end = [], 0, -1
    spelt = as_the_first_line = _with_endings_of(text, new)
    for start, end in spans:
        if start > line_end:
            ending = _LINE_END.search(text, start)
            line_end = ending.start() if ending else len(text)
            spelt = _with_endings_of(ending[0], new) if ending else as_the_first_line
        pieces += [text[done:start], spelt]
        done = end
    return "".join([*pieces, text[done:]])


def _with_endings_of(sample: str, text: str) -> str:
    ending = _LINE_END.search(sample)
    return _LINE_END.sub(ending[0], text) if ending else text
