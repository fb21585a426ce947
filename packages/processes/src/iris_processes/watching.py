"""The watchdog's program. Its argument is the mark, and each line of its input is a session to watch."""

import os
import signal
import sys
import time
from select import select

from iris_processes.killing import kill_all

_POLL_SECONDS = 0.1


def main(mark: str) -> None:
    # Whatever stops every process of a service or a terminal must not stop this one before its work.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    host = os.getppid()
    os.write(sys.stdout.fileno(), b"\n")
    sessions: set[int] = set()
    if sys.platform == "win32":
        sys.stdin.buffer.read()
    else:
        sessions = _sessions_at_the_end_of(host)
    kill_all(mark, None, sessions, [])
    # A child that the host was just starting shows the mark only once its program is loaded.
    time.sleep(_POLL_SECONDS)
    kill_all(mark, None, set(), [])


def _sessions_at_the_end_of(host: int) -> set[int]:
    """The input ends with the host, unless a fork of the host holds it open. The parent changes anyway."""
    sessions: set[int] = set()
    unread = b""
    while True:
        is_orphan = os.getppid() != host
        if select([sys.stdin], [], [], 0 if is_orphan else _POLL_SECONDS)[0]:
            if not (chunk := os.read(sys.stdin.fileno(), 4096)):
                return sessions
            *lines, unread = (unread + chunk).split(b"\n")
            sessions.update(map(int, lines))
        elif is_orphan:
            return sessions
        # The number of one that has ended may be given to a stranger.
        sessions = set(filter(_has_members, sessions))


def _has_members(group: int) -> bool:
    try:
        os.killpg(group, 0)
    except OSError:
        return False
    return True


if __name__ == "__main__":
    main(sys.argv[1])
