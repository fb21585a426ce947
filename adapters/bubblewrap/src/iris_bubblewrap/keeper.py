"""The sandbox's first process, which starts and kills calls. It is run as text, with no Iris to import.

Its input is a socket, on which each call arrives as four descriptors: a line to the host, and the
script's three streams. When that socket closes it exits, and the kernel kills all else in the sandbox.
No command can signal a first process, so `pkill python` does it no harm.
"""

import json
import os
import resource
import select
import signal
import socket
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

# A call's mark is its limit on file locks, which Linux ignores. Every descendant inherits it, whatever
# its parent, session and variables become.
RLIMIT_LOCKS = 10


class Keeper:
    def __init__(self) -> None:
        self._host = socket.socket(fileno=0)
        self._marks = count(1_000_000_001)
        self._lines: dict[int, tuple[socket.socket, int, int]] = {}
        self._shells: dict[int, socket.socket] = {}
        self._poll = select.poll()

    def serve(self) -> None:
        child_ended, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        self._poll.register(self._host, select.POLLIN)
        self._poll.register(child_ended, select.POLLIN)
        self._host.send(b"ready")
        while True:
            for descriptor, _ in self._poll.poll():
                if descriptor == child_ended:
                    os.read(child_ended, 4096)
                    self._reap()
                elif descriptor in self._lines:
                    self._end(descriptor)
                elif given := socket.recv_fds(self._host, 1, 4)[1]:
                    self._start(socket.socket(fileno=given[0]), given[1:])
                else:
                    return

    def _start(self, line: socket.socket, streams: list[int]) -> None:
        line.set_inheritable(False)
        mark = next(self._marks)
        try:
            if (shell := os.fork()) == 0:
                become_shell(line, streams, mark)
        except OSError as error:
            tell(line, f"failed {error.strerror}")
            line.close()
        else:
            self._shells[shell], self._lines[line.fileno()] = line, (line, shell, mark)
            # Only its end, since the request is the child's to read.
            self._poll.register(line, select.POLLRDHUP)
        for stream in streams:
            os.close(stream)

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if line := self._shells.pop(ended[0], None):
                    code = os.waitstatus_to_exitcode(ended[1])
                    tell(line, f"exited {code if code >= 0 else 128 - code}")

    def _end(self, descriptor: int) -> None:
        """The host has hung up. Unless its last word spares them, the call's processes die."""
        line, shell, mark = self._lines.pop(descriptor)
        self._poll.unregister(line)
        with line:
            with suppress(OSError):
                if line.recv(8, socket.MSG_DONTWAIT) == b"spare":
                    return
            # It may not have its mark yet.
            victims = [shell] if self._shells.get(shell) is line else []
            while victims := victims + marked(mark):
                # All are frozen first, or a shell would see its child die and go on to its next command.
                for number in (signal.SIGSTOP, signal.SIGKILL):
                    for victim in victims:
                        with suppress(OSError):
                            os.kill(victim, number)
                time.sleep(0.001)
                self._reap()
                victims = [shell] if self._shells.get(shell) is line else []
            tell(line, "killed")


def become_shell(line: socket.socket, streams: list[int], mark: int) -> None:
    """Never returns."""
    try:
        os.setsid()
        resource.setrlimit(RLIMIT_LOCKS, (mark, mark))
        request = json.loads(line.makefile("rb").readline())
        folder = Path(request["workspace"], request["cwd"]).resolve()
        if folder.is_dir() and folder.is_relative_to(request["workspace"]):
            os.chdir(folder)
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
                os.close(stream)
            # Python ignores these, and a program would inherit that.
            for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(ignored, signal.SIG_DFL)
            os.execve("/bin/sh", ["/bin/sh", "-c", request["script"]], request["variables"])
        tell(line, "outside")
    except Exception as error:
        tell(line, f"failed {error}")
    finally:
        os._exit(1)


def marked(mark: int) -> list[int]:
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if resource.prlimit(int(process.name), RLIMIT_LOCKS)[1] == mark:
                found.append(int(process.name))
    return found


def tell(line: socket.socket, words: str) -> None:
    with suppress(OSError):
        line.send(f"{words}\n".encode(errors="replace"), socket.MSG_DONTWAIT)


if __name__ == "__main__":
    Keeper().serve()
