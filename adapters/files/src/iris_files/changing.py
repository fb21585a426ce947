"""`write_file` and `edit_file`."""

import os
import re
import threading
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from pydantic import Field

from iris_disk.claiming import claim_file, make_private
from iris_domain.cleaning import MASK, Cleaner
from iris_domain.errors import IrisToolError
from iris_domain.tools import CallReview, Capability, ToolResult
from iris_files.atomic import replace_file
from iris_files.diffs import signed_lines, unified_diff
from iris_files.operation import Notes, Operation
from iris_files.text_files import (
    MAX_EDIT_BYTES,
    Encoding,
    content_fingerprint,
    note_key,
    require_encoding,
    require_file,
)
from iris_files.workspace import Workspace

_LINE_END = re.compile(r"\r\n|\r|\n")
# Two conversations in this process can't both pass the "unchanged" check and then both write.
_CHANGE_LOCK = threading.Lock()


@dataclass(frozen=True)
class _Change:
    path: Path
    before: str | None
    after: str
    data: bytes


class _ChangeFile(Operation):
    capability = Capability.WRITE

    file_path: str = Field(description="Relative to the workspace.")

    @abstractmethod
    def _new_text(self, before: str | None, cleaner: Cleaner) -> str: ...

    @abstractmethod
    def _as_asked(self) -> str:
        """A preview made of the arguments alone."""

    def review(self, workspace: Workspace, notes: Notes) -> CallReview:
        path = workspace.resolve(self.file_path)
        secret, guard = workspace.secret_reason(self.file_path), workspace.guard_reason(self.file_path, path)
        if secret and self._needs_file(path):
            # Until a person agrees, neither the preview nor an error may depend on what the file holds.
            self._last_seen(workspace, notes)
            preview = f"[What {workspace.name(path)} holds now is not shown.]\n{self._as_asked()}"
        else:
            change = self._plan(workspace, notes)
            before, after = (workspace.cleaner.text(text) for text in (change.before or "", change.after))
            preview = unified_diff(workspace.name(path), None if change.before is None else before, after)
        return CallReview(
            preview=preview, approval_reason=", and ".join(filter(None, (secret, guard))) or None
        )

    def run(self, workspace: Workspace, notes: Notes) -> ToolResult:
        with _CHANGE_LOCK:
            change = self._plan(workspace, notes)
            if is_checklist := change.path == workspace.checklist:
                claim_file(change.path)
            replace_file(change.path, change.data)
            if is_checklist:
                make_private(change.path)
        verb = "Created" if change.before is None else "Changed"
        return ToolResult(
            text=f"{verb} {workspace.name(change.path)}.",
            notes={note_key(workspace, change.path): content_fingerprint(change.data)},
        )

    def _plan(self, workspace: Workspace, notes: Notes) -> _Change:
        path = workspace.resolve(self.file_path)
        before, encoding = self._current(workspace, notes) if self._needs_file(path) else (None, Encoding())
        after = self._new_text(before, workspace.cleaner)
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
            raise IrisToolError("Not written: the file would be over the limit of 10 MiB.")
        return _Change(path, before, after, data)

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

    def _new_text(self, before: str | None, cleaner: Cleaner) -> str:
        return _with_endings_of(before or "", self.content)


class EditFile(_ChangeFile):
    """Replace one exact piece of text in a file that you have read."""

    tool_name = "edit_file"

    old_string: str = Field(min_length=1, description="Text that occurs exactly once in the file.")
    new_string: str = Field(description="The text to put in its place.")

    def _as_asked(self) -> str:
        return "\n".join([*signed_lines("-", self.old_string), *signed_lines("+", self.new_string)])

    def _new_text(self, before: str | None, cleaner: Cleaner) -> str:
        text = before or ""
        # `read_file` shows every line ending as \n, so any ending matches any other.
        lines = map(re.escape, _LINE_END.split(self.old_string))
        pattern = re.compile(r"(?:\r\n|\r(?!\n)|(?<!\r)\n)".join(lines))
        matches = _outside_secrets(pattern, text, cleaner)
        if (match := next(matches, None)) is None:
            raise IrisToolError(
                "old_string is not in the file. Copy it exactly, with its spaces and capitals."
            )
        if next(matches, None):
            raise IrisToolError(
                "old_string is in the file more than once. Include more of the text around it."
            )
        start, end = match.span()
        nearby = text[start:] if _LINE_END.search(text, start) else text
        return text[:start] + _with_endings_of(nearby, self.new_string) + text[end:]


def _outside_secrets(pattern: re.Pattern[str], text: str, cleaner: Cleaner) -> Iterator[re.Match[str]]:
    """A match inside a masked key would tell of it, and an edit there would leave a part unmasked."""
    edges = [0, *chain.from_iterable(cleaner.spans(text)), len(text)]
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        while match := pattern.search(text, start, end):
            yield match
            start = match.start() + 1


def _with_endings_of(sample: str, text: str) -> str:
    ending = _LINE_END.search(sample)
    return _LINE_END.sub(ending[0], text) if ending else text
