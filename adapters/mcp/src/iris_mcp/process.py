"""The transport to a server that runs as a child process."""

import os
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import anyio
from anyio.abc import Process
from mcp import StdioServerParameters, stdio_client
from mcp.os.posix.utilities import terminate_posix_process_tree

from iris_domain.cleaning import Cleaner
from iris_domain.config.mcp_file import McpServer
from iris_processes.watchdog import Watchdog

_KEPT_BYTES = 64 * 1024
_SHOWN_CHARS = 2000
_GRACE_SECONDS = 0.5


class ServerProcess:
    def __init__(self, server: McpServer) -> None:
        self._server = server
        self._process: Process | None = None
        self._error_output = b""

    @property
    def exit_code(self) -> int | None:
        return self._process.returncode if self._process else None

    def last_words(self) -> str:
        """A sentence with the end of its error output, or nothing."""
        cleaner, kept = Cleaner(self._server.secrets), self._error_output
        clean = cleaner.after_cut if len(kept) == _KEPT_BYTES else cleaner.text
        text = clean(kept.decode(errors="replace")).strip()
        return f" Its last error output:\n{text[-_SHOWN_CHARS:]}" if text else ""

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[Any]:
        server, watchdog = self._server, Watchdog()
        # The SDK adds only a few harmless variables of ours, such as PATH and HOME.
        parameters = StdioServerParameters(
            command=server.command,
            args=list(server.args),
            env={**server.env, watchdog.mark: "mcp"},
            cwd=server.cwd,
        )
        source, sink = os.pipe()
        listener = threading.Thread(target=self._listen, args=(source,), name="iris-mcp-stderr", daemon=True)
        listener.start()
        try:
            with os.fdopen(sink, "w") as error_log:
                watchdog.start()
                transport = stdio_client(parameters, error_log)
                async with transport as streams:
                    self._process = _process_of(transport)
                    if self._process:
                        watchdog.watch(self._process.pid)
                    await watchdog.ready()
                    yield streams
        finally:
            with anyio.CancelScope(shield=True):
                # The SDK ends a server's children only if it has to kill the server.
                if self._process and sys.platform != "win32":
                    await terminate_posix_process_tree(self._process, _GRACE_SECONDS)
                await watchdog.aclose()
                await anyio.to_thread.run_sync(listener.join, _GRACE_SECONDS)

    def _listen(self, source: int) -> None:
        with os.fdopen(source, "rb", buffering=0) as pipe:
            while chunk := pipe.read(_KEPT_BYTES):
                self._error_output = (self._error_output + chunk)[-_KEPT_BYTES:]


def _process_of(transport: Any) -> Process | None:
    """The SDK has no public way to its process. Without it, only the exit code and orphans are missed."""
    frame = getattr(getattr(transport, "gen", None), "ag_frame", None)
    process = frame.f_locals.get("process") if frame else None
    return process if isinstance(process, Process) else None
