"""One shell's output and exit."""

import asyncio
from typing import cast

from iris_domain.ports.commands import OutputSink
from iris_processes.watchdog import Watchdog

# When the shell exits, all that it wrote is in the pipes. A background child may keep them open.
_DRAIN_SECONDS = 0.05


class Shell(asyncio.SubprocessProtocol):
    transport: asyncio.SubprocessTransport

    def __init__(
        self, on_output: OutputSink, stdin: bytes, still_open: set["Shell"], watchdog: Watchdog
    ) -> None:
        self._on_output: OutputSink | None = on_output
        self._stdin, self._still_open, self._watchdog = stdin, still_open, watchdog
        self.ended = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.SubprocessTransport, transport)
        self._still_open.add(self)
        self._watchdog.watch(self.transport.get_pid())
        if pipe := cast(asyncio.WriteTransport | None, self.transport.get_pipe_transport(0)):
            pipe.write(self._stdin)
            pipe.close()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        # A background child's output is still read, or it would block.
        if self._on_output:
            self._on_output("stdout" if fd == 1 else "stderr", data)

    def process_exited(self) -> None:
        asyncio.get_running_loop().call_later(_DRAIN_SECONDS, self.ended.set)

    def connection_lost(self, exc: Exception | None) -> None:
        self.transport.close()
        self._still_open.discard(self)
        self.ended.set()

    def stop_reporting(self) -> None:
        self._on_output = None
