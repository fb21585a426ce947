"""Which of a run's changes can be taken back, or made again, without costing anyone their own."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from iris_domain.ports.workspace_history import (
    FileState,
    Kind,
    Place,
    RecordedChange,
    Restoration,
    Standing,
    is_folder,
    needs_clearing,
    needs_content,
)

UNSURE = "it may not be this run's change: the process died during the call, or another run was at work"


class Obstacle(NamedTuple):
    reason: str
    can_be_forced: bool = False


class Plan(NamedTuple):
    steps: dict[str, Restoration]
    obstacles: dict[str, Obstacle]


def plan(
    changes: Sequence[RecordedChange], places: Mapping[str, Place], *, undoes: bool, force: bool
) -> Plan:
    steps, obstacles = dict[str, Restoration](), dict[str, Obstacle]()
    by_path: dict[str, list[RecordedChange]] = {}
    for change in changes:
        by_path.setdefault(change.path, []).append(change)
    for path, parts in by_path.items():
        now, is_unsure = places[path].state, undoes and any(part.is_unsure for part in parts)
        change = parts[0]._replace(after=parts[-1].after)
        expected, wanted = (change.after, change.before) if undoes else (change.before, change.after)
        if change.standing is (Standing.UNDONE if undoes else Standing.MADE):
            continue
        if any(one.after != next_one.before for one, next_one in pairwise(parts)):
            obstacles[path] = Obstacle("someone else changed it between two of the run's calls")
        elif now == wanted:
            if is_unsure and expected == wanted and not force:
                # Someone's version may have come and gone in between.
                obstacles[path] = Obstacle(UNSURE)
        elif now and now.kind is Kind.IGNORED:
            obstacles[path] = Obstacle("git ignores it now")
        elif now != expected and not (now is None and _may_be_half_replaced(change)):
            obstacles[path] = Obstacle("it has changed since")
        elif obstacle := _obstacle(now, wanted, is_unsure=is_unsure, force=force):
            obstacles[path] = obstacle
        else:
            steps[path] = Restoration(path, now, wanted)
    _keep_folders_whole(Plan(steps, obstacles), places)
    return Plan(steps, obstacles)


def _may_be_half_replaced(change: RecordedChange) -> bool:
    """A kill may come between removing a folder and putting a file in its place."""
    return change.standing is Standing.IN_DOUBT and needs_clearing(change.before, change.after)


def _obstacle(
    now: FileState | None, wanted: FileState | None, *, is_unsure: bool, force: bool
) -> Obstacle | None:
    if wanted and wanted.unkept and needs_content(now, wanted):
        return Obstacle(wanted.unkept)
    if is_unsure and not force:
        return Obstacle(UNSURE, can_be_forced=True)
    if now and now.unkept and needs_content(wanted, now) and not force:
        return Obstacle(f"{now.unkept}, and could not be brought back", can_be_forced=True)
    return None


def _keep_folders_whole(planned: Plan, places: Mapping[str, Place]) -> None:
    steps, obstacles = planned
    for path, now, wanted in sorted(steps.values(), key=lambda step: step.path, reverse=True):
        if is_folder(now) and not is_folder(wanted):
            inside = (steps.get(f"{path}/{name}") for name in places[path].names)
            if not all(step and step.wanted is None for step in inside):
                del steps[path]
                obstacles[path] = Obstacle("it holds other files")
    for path, _, wanted in sorted(steps.values(), key=lambda step: step.path):
        parent = steps.get(path.rpartition("/")[0])
        if wanted and not (is_folder(parent.wanted) if parent else places[path].is_in_a_folder):
            del steps[path]
            obstacles[path] = Obstacle("its folder is gone, or git ignores that now")
