"""`!command`: the person's own command, in their own shell."""

import asyncio
import codecs
import os
import signal
import sys
from collections import deque
from contextlib import suppress
from pathlib import Path

from iris_cli.chat.attachments import command_output
from iris_cli.terminal import say

_MAX_LINES, _MAX_CHARS = 200, 16_000
_LAST_OUTPUT_SECONDS = 0.5


class _Output(asyncio.SubprocessProtocol):
    """Shows each line, and keeps the last ones. None is cut, since half of a secret would not be masked."""

    def __init__(self) -> None:
        self.exited, self.closed = asyncio.Event(), asyncio.Event()
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._lines, self._count, self._rest = deque[str](maxlen=_MAX_LINES), 0, ""
        self._is_in_a_long_line = False

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        *lines, self._rest = (self._rest + self._decode(data)).split("\n")
        if lines:
            say("\n".join(lines).removesuffix("\r"))
            self._count += len(lines)
            self._lines += lines[self._is_in_a_long_line :]
            self._is_in_a_long_line = False
        if len(self._rest) > _MAX_CHARS:
            say(self._rest)
            self._rest, self._is_in_a_long_line = "", True

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()

    def finish(self) -> str:
        if self._rest or self._is_in_a_long_line:
            self.pipe_data_received(1, b"\n")
        while sum(map(len, self._lines)) > _MAX_CHARS:
            self._lines.popleft()
        missing = self._count - len(self._lines)
        return "\n".join([f"[{missing:,} lines are left out.]", *self._lines] if missing else self._lines)


async def run_shell_command(command: str, folder: Path) -> str:
    """Returns what to tell the model. Cancelling it kills the command."""
    process, output = await asyncio.get_running_loop().subprocess_shell(
        _Output,
        command,
        cwd=folder,
        executable=None if sys.platform == "win32" else os.environ.get("SHELL") or None,
        stdin=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.STDOUT,
        # Away from the terminal, which the prompt is using.
        start_new_session=True,
    )
    try:
        await output.exited.wait()
        # What it left in the background may keep the pipe open.
        with suppress(TimeoutError):
            await asyncio.wait_for(output.closed.wait(), _LAST_OUTPUT_SECONDS)
    except asyncio.CancelledError:
        with suppress(OSError, AttributeError):
            os.killpg(process.get_pid(), signal.SIGKILL)
        raise
    finally:
        process.close()
        text = output.finish()
    ending = f"exited with {process.get_returncode()}"
    say(f"It {ending}. The model is shown this with your next message.", "dim")
    return command_output(command, ending, text)
