"""A change to a file, kept as the lines that differ, so that a credential on another isn't stored."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from enum import StrEnum

from pydantic import AwareDatetime

from iris_domain.values import Frozen


class Hunk(Frozen):
    line: int
    """Where `after` begins in the changed text, from 0."""
    before: str
    after: str


class RevisionKind(StrEnum):
    SKILL = "skill"
    PROMPT = "prompt"
    CONFIG = "config"


class Verdict(Frozen):
    """What the cases of `evolution.tests` did with a revision, by their names."""

    passed: tuple[str, ...]
    failed_before: tuple[str, ...]
    broken: dict[str, str]
    """Those that pass only without it, each with its first failure. With any, it is not published."""


class Revision(Frozen):
    revision_id: str
    kind: RevisionKind
    path: str
    reason: str
    at: AwareDatetime
    base: str | None = None
    """A hash of the text that it changes. `None` if it makes the file."""
    result: str | None = None
    """A hash of the text that it gives. `None` if it removes the file."""
    hunks: tuple[Hunk, ...]
    undoes: str | None = None
    verdict: Verdict | None = None

    @property
    def is_rejected(self) -> bool:
        return bool(self.verdict and self.verdict.broken)


def hunks_between(before: str, after: str) -> tuple[Hunk, ...]:
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    return tuple(
        Hunk(line=start, before="".join(old[old_start:old_end]), after="".join(new[start:end]))
        for tag, old_start, old_end, start, end in SequenceMatcher(None, old, new, False).get_opcodes()
        if tag != "equal"
    )


def with_hunks(text: str, hunks: Sequence[Hunk]) -> str:
    """`text` is the one that they were made from."""
    lines = text.splitlines(keepends=True)
    for hunk in hunks:
        lines[hunk.line : hunk.line + len(hunk.before.splitlines())] = hunk.after.splitlines(keepends=True)
    return "".join(lines)


def without_hunks(text: str, hunks: Sequence[Hunk]) -> str | None:
    """Other lines may have changed since. `None` if these have, or can't be told from others."""
    lines = text.splitlines(keepends=True)
    for hunk in reversed(hunks):
        after = hunk.after.splitlines(keepends=True)
        places = [at for at in range(len(lines) + 1) if lines[at : at + len(after)] == after]
        if not after or hunk.line in places:
            places = [min(hunk.line, len(lines))]
        if len(places) != 1:
            return None
        lines[places[0] : places[0] + len(after)] = hunk.before.splitlines(keepends=True)
    return "".join(lines)
