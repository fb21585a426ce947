"""Telling whether a lease's holder is still alive, where this machine can know."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from secrets import token_hex

from iris_domain.values import digest_of

# Of the whole process, since any of its runners may ask about another's.
_working: set[str] = set()


class ProcessHolders:
    """A holder's name is `<machine> <pid> <start time> <token>`."""

    @contextmanager
    def new(self) -> Iterator[str]:
        holder = f"{_process(os.getpid())} {token_hex(4)}"
        _working.add(holder)
        try:
            yield holder
        finally:
            _working.discard(holder)

    def is_gone(self, holder: str) -> bool:
        process = holder.rpartition(" ")[0]
        if process == _process(os.getpid()):
            return holder not in _working
        match process.split(" "):
            # On Windows, `os.kill` would end the process that it asks about.
            case [machine, pid, started] if machine == _machine() and pid.isdecimal() and os.name == "posix":
                return _has_exited(int(pid), started)
        return False


@cache
def _process(pid: int) -> str:
    status = _status(pid)
    return f"{_machine()} {pid} {status[1] if status else '-'}"


@cache
def _machine() -> str:
    """The same only where process ids mean the same: one boot, and not another container."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        identity = boot + "".join(str(path.readlink()) for path in _namespaces())
    except OSError:
        identity = socket.gethostname()
    return digest_of(identity.encode())[:16]


def _namespaces() -> list[Path]:
    # Start times are relative to the time namespace, on kernels that have one.
    return [path for name in ("pid", "time") if (path := Path("/proc/self/ns", name)).is_symlink()]


def _has_exited(pid: int, started: str) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    except (OSError, OverflowError):
        pass
    # A process that nobody has waited for, or a later one with the same id.
    status = _status(pid)
    return status is not None and (status[0] == "Z" or started not in ("-", status[1]))


def _status(pid: int) -> tuple[str, str] | None:
    """The state and start time, on Linux."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    except OSError:
        return None
    return fields[0], fields[19]
