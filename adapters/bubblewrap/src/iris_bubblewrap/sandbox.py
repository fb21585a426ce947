"""One sandbox, from its start to its end."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from importlib.resources import files
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryFile
from typing import IO

from iris_bubblewrap.arguments import file_system, isolation
from iris_bubblewrap.call import Call, Output
from iris_bubblewrap.host_files import HostFiles
from iris_bubblewrap.program import start_failure
from iris_disk.mounts import Layout
from iris_domain.config.access import BubblewrapNetwork
from iris_domain.errors import IrisConfigError, IrisToolError
from iris_domain.ports.commands import Command, OutputSink
from iris_processes.waiting import in_thread, to_completion
from iris_processes.warm_sandbox import SandboxLostError

_PATIENCE_SECONDS = 15
# The keeper's text is in a variable, since `ps` would show an argument to the model.
_RUN_KEEPER = ("-I", "-S", "-X", "utf8", "-c", "import os; exec(os.environ['KEEPER'])")


class Sandbox:
    _process: subprocess.Popen[bytes] | None = None
    _keeper_id: int | None = None

    def __init__(self, program: Path, layout: Layout, host: HostFiles, variables: Mapping[str, str]) -> None:
        self._program, self._layout, self._host, self._variables = program, layout, host, variables
        self._outputs: set[Output] = set()
        self._undo = ExitStack()
        self._removal: asyncio.Future[None] | None = None

    async def start(self, network: BubblewrapNetwork) -> None:
        try:
            with NamedTemporaryFile(prefix="iris-empty-") as empty, TemporaryFile() as arguments:
                await in_thread(lambda: self._plan(network, empty.name, arguments))
                await self._launch(arguments)
        except BaseException as error:
            await self.remove()
            if isinstance(error, OSError):
                raise IrisConfigError(f"The bubblewrap sandbox could not start: {error}") from error
            raise

    def is_sound(self) -> bool:
        return (
            self._removal is None
            and self._layout.mounts() == self._mounts
            and self._host.covered() == self._covered
        )

    async def run(self, command: Command, on_output: OutputSink) -> int:
        call = Call(command, self._mounts[0].path, self._variables)
        try:
            call.send(self._keeper, on_output, self._outputs)
        except OSError as error:
            call.close()
            if not isinstance(error, ConnectionError):
                raise IrisToolError(f"The shell could not be started: {error.strerror}.") from None
            await self.remove()
            raise SandboxLostError("The sandbox stopped before the command could start.") from None
        code = None
        try:
            code = await call.exit_code()
        finally:
            try:
                if code is None:
                    await to_completion(self._kill(call))
            finally:
                call.close()
        if code is None:
            raise IrisToolError("The command's exit code is unknown. The sandbox stopped while it ran.")
        return code

    async def remove(self) -> None:
        self._removal = self._removal or asyncio.ensure_future(self._remove())
        await to_completion(self._removal)

    def _plan(self, network: BubblewrapNetwork, empty_file: str, arguments: IO[bytes]) -> None:
        self._mounts, self._covered = self._layout.hold(self._undo), self._host.covered()
        for path in self._covered:
            # While a file is open, no replacement can be given its inode number.
            self._undo.callback(os.close, os.open(path, os.O_PATH))
        usage = subprocess.run(
            [self._program, "--help"], capture_output=True, stdin=subprocess.DEVNULL
        ).stdout
        words = [
            *isolation(network, usage.decode(errors="replace")),
            *file_system(self._host, self._covered, self._mounts, empty_file),
        ]
        arguments.write(b"".join(os.fsencode(word) + b"\0" for word in words))
        arguments.seek(0)

    async def _launch(self, arguments: IO[bytes]) -> None:
        """On the loop's thread, since `--die-with-parent` ends it with the thread that started it."""
        self._keeper, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._undo.enter_context(self._keeper).setblocking(False)
        source = files("iris_bubblewrap").joinpath("keeper.py").read_text("utf-8")
        libraries = {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}
        with TemporaryFile() as info, TemporaryFile() as errors:
            descriptors = arguments.fileno(), info.fileno()
            options = "--args", str(descriptors[0]), "--info-fd", str(descriptors[1])
            with theirs:
                self._process = subprocess.Popen(
                    [self._program, *options, os.path.realpath(sys.executable), *_RUN_KEEPER],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=errors,
                    pass_fds=descriptors,
                    env={"KEEPER": source, **libraries},
                    cwd="/",
                    # Out of reach of Ctrl-C.
                    start_new_session=True,
                )
            with suppress(TimeoutError, ConnectionError):
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    if await asyncio.get_running_loop().sock_recv(self._keeper, 8) == b"ready":
                        info.seek(0)
                        self._keeper_id = json.load(info)["child-pid"]
                        return
            errors.seek(0)
            raise start_failure(self._program, errors.read(2000).decode(errors="replace"))

    async def _kill(self, call: Call) -> None:
        if not await call.kill():
            await self.remove()

    async def _remove(self) -> None:
        if (process := self._process) and process.poll() is None:
            # `bwrap` outlasts the keeper, and the keeper all else. So once it has ended, nothing is left.
            with suppress(ProcessLookupError):
                os.kill(self._keeper_id or process.pid, signal.SIGKILL)
            with suppress(subprocess.TimeoutExpired):
                await asyncio.to_thread(process.wait, _PATIENCE_SECONDS)
        for output in list(self._outputs):
            output.close()
        self._undo.close()
