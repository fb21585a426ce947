"""The host's side of `call.sh`: one script, its output and its exit code.

The engine reports an exit only when the pipes close, seconds late if a background child holds them. So
the end of each stream is marked in the stream itself, with a token that the script can't print by chance.
"""

from collections.abc import Callable
from secrets import token_hex
from typing import Any

from iris_docker.scripts import invocation
from iris_docker.specification import WORKSPACE
from iris_docker.stream import Stream
from iris_domain.errors import IrisConfigError, IrisToolError
from iris_domain.ports.commands import Command, OutputSink

_LONGEST_ARGUMENT = 128 * 1024 - 1
_CODE_DIGITS = 3


class NotStartedError(IrisToolError):
    """None of the script has run."""


class Call:
    def __init__(self, command: Command, mark: int, execute: Callable[[list[str]], Any]) -> None:
        folder = str(WORKSPACE / command.cwd)
        for text in (command.script, folder):
            if "\0" in text or len(text.encode(errors="surrogatepass")) > _LONGEST_ARGUMENT:
                raise IrisToolError("A command must be shorter than 128 KB, with no NUL character.")
        self.mark = mark
        self._command = command
        self._token = token_hex(16)
        arguments = invocation("call.sh", command.script, folder, str(len(command.stdin)), str(mark))
        self._stream = Stream(lambda: execute(arguments))

    async def prepare(self) -> int:
        """Return the call's process group, marked and waiting. If closed now, it leaves by itself."""
        try:
            await self._stream.open()
            answer = await self._stream.ask(self._token)
        except (EOFError, IrisConfigError) as error:
            answer = str(error)
        match answer.split():
            case ["ready", group]:
                return int(group)
            case ["outside"]:
                raise IrisToolError(f"'{self._command.cwd}' is not a folder in the workspace.")
        raise NotStartedError(answer or "it ended at once")

    async def run(self, on_output: OutputSink) -> int | None:
        """None if the output ended with no exit code."""
        self._stream.send(b"\n" + self._command.stdin)
        outputs = {name: MarkedOutput(f"\x1e{self._token}".encode()) for name in ("stdout", "stderr")}
        while any(output.code is None for output in outputs.values()):
            try:
                name, data = await self._stream.read()
            except EOFError:
                return None
            if printed := outputs[name].add(data):
                on_output(name, printed)
        return outputs["stdout"].code

    def close(self) -> None:
        self._stream.close()


class MarkedOutput:
    """A stream that ends with a marker and an exit code, cut into pieces anywhere."""

    def __init__(self, marker: bytes) -> None:
        self.code: int | None = None
        self._marker = marker
        self._held = b""

    def add(self, data: bytes) -> bytes:
        """Return what is now known to come before the marker."""
        if self.code is not None:
            return b""
        printed, marker, rest = (self._held + data).partition(self._marker)
        self._held = marker + rest
        if len(rest) >= _CODE_DIGITS:
            self.code = int(rest[:_CODE_DIGITS])
        elif not marker:
            start = printed.rfind(self._marker[:1], -len(self._marker))
            if start >= 0 and self._marker.startswith(printed[start:]):
                printed, self._held = printed[:start], printed[start:]
        return printed
