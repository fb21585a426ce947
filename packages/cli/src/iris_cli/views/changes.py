"""What a run changed, and what an undo does."""

from collections.abc import Callable

from iris.harness import RunDiff, UndoReport
from iris_cli.terminal import count, diff_style

Write = Callable[[str, str], None]
"""Of a line and its style."""

_UNSURE = "may not be this run's change"


def show_diff(diff: RunDiff, write: Write, *, with_patches: bool = True) -> None:
    for file in diff.files:
        notes = [*file.notes, *([_UNSURE] if file.is_unsure else [])]
        aside = f" ({'; '.join(notes)})" if notes else ""
        write(f"{file.change:<9}{_name(file.path)}{aside}", "bold" if with_patches else "")
        for line in file.patch.split("\n")[:-1] if with_patches else ():
            write(line.removesuffix("\r"), diff_style(line))
    if not diff.files:
        write("That run changed no file.", "dim")


def show_plan(plan: UndoReport, write: Write) -> None:
    for path in plan.restored:
        write(f"restore  {_name(path)}", "green")
    for path in plan.removed:
        write(f"remove   {_name(path)}", "red")
    for left in plan.left_alone:
        write(f"leave    {_name(left.path)}: {left.reason}", "yellow")


def show_outcome(plan: UndoReport, done: UndoReport, write: Write) -> None:
    for left in done.left_alone:
        if left not in plan.left_alone:
            write(f"left     {_name(left.path)}: {left.reason}", "yellow")
    left_alone = f", and left {len(done.left_alone):,} alone" if done.left_alone else ""
    write(f"Restored {count(len(done.restored), 'path')}, removed {len(done.removed):,}{left_alone}.", "")


def has_work(plan: UndoReport) -> bool:
    return bool(plan.restored or plan.removed)


def can_be_forced(plan: UndoReport) -> bool:
    return any(left.can_be_forced for left in plan.left_alone)


def _name(path: str) -> str:
    """A name must not pass for a second line of the list."""
    return path.replace("\n", "\\n")
