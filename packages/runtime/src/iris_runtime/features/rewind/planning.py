"""Which of a run's changes can be taken back, or made again, without costing anyone their own."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from iris_domain.ports.workspace_history import (
    FileState,
    Kind,
    Place,
    RecordedChange,
    Restoration,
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


def plan(changes: Sequence[RecordedChange], places: Mapping[str, Place], *, undoes: bool, force: bool) -> Plan:
    steps, obstacles = dict[str, Restoration](), dict[str, Obstacle]()
    times_changed = Counter(change.path for change in changes)
    for change in changes:
        path, now = change.path, places[change.path].state
        expected, wanted = (change.after, change.before) if undoes else (change.before, change.after)
        if not (undoes or change.is_undone):
            continue
        if times_changed[path] > 1:
            obstacles[path] = Obstacle("someone else changed it between two of the run's calls")
        elif now == wanted:
            continue
        elif now and now.kind is Kind.IGNORED:
            obstacles[path] = Obstacle("git ignores it now")
        # A kill may have come between removing a folder and putting a file in its place.
        elif now != expected and not (change.is_undone and now is None and needs_clearing(expected, wanted)):
            obstacles[path] = Obstacle("it has changed since")
        elif obstacle := _obstacle(now, wanted, is_unsure=change.is_unsure and undoes, force=force):
            obstacles[path] = obstacle
        else:
            steps[path] = Restoration(path, now, wanted)
    _keep_folders_whole(Plan(steps, obstacles), places)
    return Plan(steps, obstacles)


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
