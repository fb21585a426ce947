"""Finding and killing what a child started, however it has detached itself."""

import os
import time
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress

import psutil

# A process that is stuck in the kernel can't be waited for.
_PATIENCE_SECONDS = 1.0


def session_members(session: int) -> list[psutil.Process]:
    return [process for process in psutil.process_iter() if _session(process) == session]


def kill_all(variable: str, value: str | None, shells: Set[int], known: Iterable[psutil.Process]) -> None:
    """Kill what has `variable` set (to `value`), the shells and `known`, with their sessions and children."""
    victims, give_up = set(known), time.monotonic() + _PATIENCE_SECONDS
    # Again and again, because one may fork between being found and being killed.
    while (victims := _find(variable, value, shells, victims)) and time.monotonic() < give_up:
        # All are frozen first, or a shell would see its child die and go on to its next command.
        for stop in (psutil.Process.suspend, psutil.Process.kill):
            for process in victims:
                with suppress(psutil.Error):
                    stop(process)
        time.sleep(0.005)


def _find(
    variable: str, value: str | None, shells: Set[int], known: Set[psutil.Process]
) -> set[psutil.Process]:
    parents = dict(_living())
    found = {p for p in parents if p in known or p.pid in shells or _carries(p, variable, value)}
    sessions = {*shells, *map(_session, found)} - {None, _session(psutil.Process())}
    found |= {process for process in parents if _session(process) in sessions}
    while True:
        ids = {process.pid for process in found}
        children = {process for process, parent in parents.items() if parent in ids} - found
        if not children:
            return found
        found |= children


def _living() -> Iterator[tuple[psutil.Process, int]]:
    for pid in psutil.pids():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.status() != psutil.STATUS_ZOMBIE:
                yield process, process.ppid()


def _carries(process: psutil.Process, variable: str, value: str | None) -> bool:
    with suppress(psutil.Error, OSError):
        carried = process.environ().get(variable)
        return carried is not None and value in (None, carried)
    return False


def _session(process: psutil.Process) -> int | None:
    # Windows has no sessions of this kind.
    with suppress(OSError, AttributeError):
        return os.getsid(process.pid)
    return None
