"""`read_file` and `publish_artifact`."""

import re
from pathlib import Path
from typing import TextIO

from pydantic import Field

from iris_domain.errors import IrisToolError
from iris_domain.tools import ArtifactFile, CallReview, ToolResult
from iris_files.operation import MAX_RESULT_CHARS, Notes, Operation
from iris_files.text_files import fingerprint, note_key, open_text, require_encoding, require_file
from iris_files.workspace import Workspace

MAX_LINES = 1000
MAX_ARTIFACT_BYTES = 50 * 1024 * 1024
_SKIP_CHARS = 1024 * 1024
_IMAGE = re.compile(rb"\x89PNG|\xff\xd8\xff|RIFF....WEBP", re.DOTALL)


class _TakeFile(Operation):
    file_path: str

    def review(self, workspace: Workspace, notes: Notes) -> CallReview:
        require_file(workspace.to_read(self.file_path, notes), self.file_path)
        return self.review_bounds(workspace, notes)

    def review_bounds(self, workspace: Workspace, notes: Notes) -> CallReview:
        return CallReview(
            approval_reason=workspace.to_read(self.file_path, notes).secret_reason(self.file_path)
        )


class ReadFile(_TakeFile):
    """Read a text file. A long file comes in pages."""

    tool_name = "read_file"

    file_path: str = Field(description="Relative to the workspace. A PNG, JPEG or WebP comes as an image.")
    offset: int = Field(default=0, ge=0, description="Lines to skip.")
    limit: int = Field(default=MAX_LINES, ge=1, description=f"Lines to read, up to {MAX_LINES}.")
    column: int = Field(default=0, ge=0, description="Characters to skip in the first line.")

    def run(self, workspace: Workspace, notes: Notes) -> ToolResult:
        workspace = workspace.to_read(self.file_path, notes)
        path = require_file(workspace, self.file_path)
        # Taken first: if the file changes during the read, a later edit is then refused.
        seen = {note_key(workspace, path): fingerprint(path)}
        if _is_image(path):
            return ToolResult(
                text=f"{workspace.name(path)} is an image.",
                images=(_bytes(path, self.file_path),),
                notes=seen,
            )
        encoding = require_encoding(path, self.file_path)
        with open_text(path, encoding, workspace.cleaner) as file:
            self._skip(file)
            text = self._page(file)
        if encoding.note:
            text += f"\n{encoding.note}"
        return ToolResult(text=text, notes=seen)

    def _skip(self, file: TextIO) -> None:
        for lines in range(self.offset):
            if not (piece := file.readline(_SKIP_CHARS)):
                raise IrisToolError(f"offset is past the end. The file has {lines} lines.")
            while piece and not piece.endswith("\n"):
                piece = file.readline(_SKIP_CHARS)
        skipped = 0
        while skipped < self.column:
            piece = file.readline(min(self.column - skipped, _SKIP_CHARS))
            skipped += len(piece.removesuffix("\n"))
            if not piece or piece.endswith("\n"):
                raise IrisToolError(f"column is past the end. That line has {skipped} characters.")

    def _page(self, file: TextIO) -> str:
        lines: list[str] = []
        room = MAX_RESULT_CHARS
        while room and len(lines) < min(self.limit, MAX_LINES) and (line := file.readline(room)):
            lines.append(line)
            room -= len(line)
        if not lines:
            return "[The end of the file.]" if self.offset or self.column else "[The file is empty.]"
        if not file.read(1):
            return "".join(lines)
        if len(lines) > 1 and not lines[-1].endswith("\n"):
            lines.pop()
        if lines[-1].endswith("\n"):
            return "".join(lines) + f"[The file goes on. Continue with offset={self.offset + len(lines)}.]"
        column = self.column + len(lines[0])
        return lines[0] + f"\n[The line goes on. Continue with offset={self.offset}, column={column}.]"


class PublishArtifact(_TakeFile):
    """Keep a copy of a finished file as a result of this run."""

    tool_name = "publish_artifact"

    file_path: str = Field(description="Relative to the workspace.")

    def run(self, workspace: Workspace, notes: Notes) -> ToolResult:
        workspace = workspace.to_read(self.file_path, notes)
        path = require_file(workspace, self.file_path)
        file = ArtifactFile(name=workspace.name(path), data=_bytes(path, self.file_path))
        return ToolResult(text=f"Published {file.name} ({len(file.data):,} bytes).", artifact=file)


def _is_image(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_IMAGE.match(file.read(12)))


def _bytes(path: Path, given: str) -> bytes:
    if path.stat().st_size > MAX_ARTIFACT_BYTES:
        raise IrisToolError(f"'{given}' is over the limit of 50 MiB.")
    return path.read_bytes()
