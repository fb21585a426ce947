"""What a copy from one store to another did."""

from enum import StrEnum

from iris_domain.values import Frozen


class SkipReason(StrEnum):
    BUSY = "busy"
    """Someone is at work in it. Copy again later."""
    DIVERGED = "diverged"
    """The target has something else under the same id."""


class Skipped(Frozen):
    id: str
    reason: SkipReason
    message: str


class CopyTally(Frozen):
    copied: int = 0
    """Those that the target lacked, in whole or in part."""
    unchanged: int = 0
    """Those that the target already had, and may have added to since."""
    skipped: tuple[Skipped, ...] = ()


class CopyReport(Frozen):
    sessions: CopyTally
    """Conversations, with those of subagents and Iris's own journals."""
    memory_items: CopyTally | None = None
    """`None` if memory was no part of the copy."""
