"""The host's side of one call to the keeper: a script, its streams and its exit code."""

import asyncio
import json
import os
import socket
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from iris_domain.errors import IrisToolError
from iris_domain.ports.commands import Command, OutputSink, OutputStream

_LONGEST_ARGUMENT = 128 * 1024 - 1
_PATIENCE_SECONDS = 15
# All that a pipe can hold, so that one read empties it.
_PIPE_BYTES = 1 << 20


class Output:
    """One stream. It is read for as long as anyone holds it, or a background child would block."""

    def __init__(self, name: OutputStream, on_output: OutputSink, still_open: set["Output"]) -> None:
        self._name, self._still_open, self._loop = name, still_open, asyncio.get_running_loop()
        self.on_output: OutputSink | None = on_output
        self._ours, self.theirs = os.pipe()
        os.set_blocking(self._ours, False)
        self._loop.add_reader(self._ours, self.read)
        still_open.add(self)

    def read(self) -> None:
        if self not in self._still_open:
            return
        try:
            data = os.read(self._ours, _PIPE_BYTES)
        except BlockingIOError:
            return
        if not data:
            self.close()
        elif self.on_output:
            self.on_output(self._name, data)

    def close(self) -> None:
        self._still_open.remove(self)
        self._loop.remove_reader(self._ours)
        os.close(self._ours)


class Call:
    def __init__(self, command: Command, workspace: Path, variables: Mapping[str, str]) -> None:
        if "\0" in command.script or len(command.script.encode(errors="surrogatepass")) > _LONGEST_ARGUMENT:
            raise IrisToolError("A command must be shorter than 128 KB, with no NUL character.")
        request = {"script": command.script, "workspace": str(workspace), "cwd": str(command.cwd)}
        self._request = json.dumps({**request, "variables": dict(variables)}).encode() + b"\n"
        self._command, self._loop = command, asyncio.get_running_loop()
        self._outputs: list[Output] = []
        self._unwritten = memoryview(command.stdin)
        self._undo = ExitStack()
        self._failure: Exception | None = None

    def send(self, keeper: socket.socket, on_output: OutputSink, still_open: set[Output]) -> None:
        """Raises `OSError` if the keeper doesn't take it."""

        def pass_on(name: OutputStream, data: bytes) -> None:
            try:
                on_output(name, data)
            except Exception as error:
                self._failure = error
                self._hang_up()

        with ExitStack() as theirs:
            self._line, their_line = socket.socketpair()
            self._undo.enter_context(self._line).setblocking(False)
            given = [theirs.enter_context(their_line).fileno(), self._open_input()]
            theirs.callback(os.close, given[-1])
            for name in ("stdout", "stderr"):
                self._outputs.append(output := Output(name, pass_on, still_open))
                theirs.callback(os.close, output.theirs)
                given.append(output.theirs)
            socket.send_fds(keeper, [b"!"], given)

    async def exit_code(self) -> int | None:
        """`None` if the keeper has gone. Background children are spared only once there is a code."""
        with suppress(OSError):
            await self._loop.sock_sendall(self._line, self._request)
        word, _, rest = (await self._listen()).partition("\n")[0].partition(" ")
        for output in self._outputs:
            output.read()
        if self._failure:
            raise self._failure
        if word == "outside":
            raise IrisToolError(f"'{self._command.cwd}' is not a folder in the workspace.")
        if word == "failed":
            raise IrisToolError(f"The shell could not be started: {rest}.")
        if word != "exited" or not rest.isdecimal():
            return None
        with suppress(OSError):
            self._line.send(b"spare")
        return int(rest)

    async def kill(self) -> bool:
        """Whether every process of the call is certainly gone."""
        self._hang_up()
        heard = ""
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                while said := await self._listen():
                    heard = (heard + said)[-100:]
        return heard.endswith("killed\n")

    def close(self) -> None:
        for output in self._outputs:
            output.on_output = None
        self._undo.close()

    async def _listen(self) -> str:
        # Not `sock_recv`, which drops what it has read if it is cancelled just then.
        readable = asyncio.Event()
        self._loop.add_reader(self._line, readable.set)
        try:
            await readable.wait()
            return self._line.recv(4096).decode(errors="replace")
        except OSError:
            return ""
        finally:
            self._loop.remove_reader(self._line)

    def _hang_up(self) -> None:
        with suppress(OSError):
            self._line.shutdown(socket.SHUT_WR)

    def _open_input(self) -> int:
        if not self._unwritten:
            # Some programs search a pipe, even an empty one, in place of their folder.
            return os.open(os.devnull, os.O_RDONLY)
        theirs, ours = os.pipe()
        os.set_blocking(ours, False)
        closing = self._undo.enter_context(ExitStack())
        closing.callback(os.close, ours)
        closing.callback(self._loop.remove_writer, ours)
        self._loop.add_writer(ours, self._write_input, ours, closing)
        return theirs

    def _write_input(self, pipe: int, closing: ExitStack) -> None:
        try:
            self._unwritten = self._unwritten[os.write(pipe, self._unwritten) :]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self._unwritten = memoryview(b"")
        if not self._unwritten:
            closing.close()
