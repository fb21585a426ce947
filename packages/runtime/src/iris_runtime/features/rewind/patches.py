"""A recorded change, for a person to read."""

import difflib
import io
from collections.abc import Iterator, Sequence

from iris_domain.cleaning import Cleaner
from iris_domain.encodings import encoding_of
from iris_domain.ports.workspace_history import (
    FileState,
    Kind,
    RecordedChange,
    WorkspaceHistory,
    is_folder,
)
from iris_domain.rewind import FileChange
from iris_threads import call_user_code

# difflib's time grows with the square of the lines.
_MAX_LINES = 20_000
_MAX_FILE_BYTES, _MAX_TOTAL_BYTES = 2 * 10**6, 20 * 10**6


async def describe_changes(
    history: WorkspaceHistory, changes: Sequence[RecordedChange], cleaner: Cleaner, *, patches: bool
) -> list[FileChange]:
    described, room = [], _MAX_TOTAL_BYTES
    parents = {change.path.rpartition("/")[0] for change in changes}
    for path, before, after, is_unsure, _ in sorted(changes, key=lambda change: change.path):
        states = [state for state in (before, after) if state]
        is_a_folder = all(map(is_folder, states))
        if is_a_folder and len(states) == 1 and path in parents:
            # Its files say it all.
            continue
        notes, patch = list(_notes(before, after)), ""
        has_other_bytes = (before.digest if before else "") != (after.digest if after else "")
        if patches and has_other_bytes and not any(state.unkept for state in states):
            size = sum(state.size for state in states)
            if size > min(room, _MAX_FILE_BYTES):
                notes.append("too long to show")
            else:
                room -= size
                old, new = [await _bytes(history, state) for state in (before, after)]
                patch, why_not = await call_user_code(_patch, path, old, new, cleaner)
                notes += [why_not] if why_not else []
        change = FileChange(
            path=f"{path}/" if is_a_folder else path,
            change="created" if before is None else "deleted" if after is None else "modified",
            patch=patch,
            notes=tuple(notes),
            is_unsure=is_unsure,
        )
        described.append(cleaner.value(change))
    return described


def _notes(before: FileState | None, after: FileState | None) -> Iterator[str]:
    if before and after and before.kind is not after.kind:
        yield f"a {before.kind} became a {after.kind}"
    elif before and after and before.mode != after.mode:
        yield f"mode {before.mode:o} became {after.mode:o}"
    elif any(state and state.kind is Kind.LINK for state in (before, after)):
        yield "a link"
    yield from dict.fromkeys(state.unkept for state in (before, after) if state and state.unkept)


async def _bytes(history: WorkspaceHistory, state: FileState | None) -> bytes | None:
    if state is None or is_folder(state):
        return None
    data = await history.content(state) or b""
    return data + b"\n" if state.kind is Kind.LINK else data


def _patch(path: str, old: bytes | None, new: bytes | None, cleaner: Cleaner) -> tuple[str, str]:
    """The patch, or why there is none."""
    sides = []
    for data in (old or b"", new or b""):
        if (encoding := encoding_of(data)) is None:
            return "", "not text"
        sides.append(io.StringIO(cleaner.text(encoding.decode(data)), newline="\n").readlines())
    if max(map(len, sides)) > _MAX_LINES:
        return "", "too long to show"
    names = ("/dev/null" if old is None else f"a/{path}", "/dev/null" if new is None else f"b/{path}")
    lines = difflib.unified_diff(sides[0], sides[1], names[0], names[1])
    return "".join(x if x.endswith("\n") else f"{x}\n\\ No newline at end of file\n" for x in lines), ""
