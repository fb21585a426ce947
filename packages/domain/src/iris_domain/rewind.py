"""What a run did to its workspace, and what an undo does about it."""

from typing import Literal

from iris_domain.values import Frozen


class FileChange(Frozen):
    path: str
    """From the workspace. A folder's ends with a slash."""
    change: Literal["created", "modified", "deleted"]
    patch: str = ""
    """A unified diff, for reading. It is empty for what is not text."""
    notes: tuple[str, ...] = ()
    """What a patch doesn't show, such as a new mode, or why there is none."""
    is_unsure: bool = False
    """It may be someone else's: another run was at work too, or the process died during the call."""


class RunDiff(Frozen):
    run_id: str
    files: tuple[FileChange, ...]
    """A file is here more than once if someone else changed it meanwhile, or may have."""
    withheld: int = 0
    """The unsure changes, which an owner is not shown."""


class LeftAlone(Frozen):
    path: str
    reason: str
    can_be_forced: bool = False


class UndoReport(Frozen):
    """Of an undo or a redo."""

    run_id: str
    restored: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    left_alone: tuple[LeftAlone, ...] = ()
    withheld: int = 0
    """The unsure changes, which an owner can't take back."""
