"""The port to the place where commands run."""

from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Literal, Protocol

from iris_domain.values import Frozen

OutputStream = Literal["stdout", "stderr"]
OutputSink = Callable[[OutputStream, bytes], None]


class CommandEnvInfo(Frozen):
    shell: str
    """The program that runs a script: `/bin/sh`, or `cmd.exe`."""
    python: str
    """What starts Python, as it is written in a script."""
    workspace: str
    """Where a command finds the workspace."""
    summary: str
    """A sentence for the model about the place and its bounds. The same on every machine."""


class Command(Frozen):
    script: str
    cwd: PurePosixPath = PurePosixPath()
    """Relative to the workspace."""
    stdin: bytes = b""
    """All that the command can read. It may leave some unread."""
    in_background: bool = False
    """It may run for hours, so nothing should wait for its end. An adapter may ignore this."""


class CommandEnv(Protocol):
    """Serves any number of calls at once."""

    @property
    def info(self) -> CommandEnvInfo:
        """Does no I/O."""
        ...

    async def run(self, command: Command, on_output: OutputSink) -> int:
        """Run the script in a new shell, and return that shell's exit code as soon as it exits.

        Output goes to `on_output` on the event loop's thread, as it is read, and never after this
        returns. Background children live on until `aclose`.

        Time limits and the capping of output are the caller's work. It cancels this call, which then kills
        every process that the call started, and no other, before `CancelledError` comes out.

        Raises `IrisToolError` if `cwd` is not a folder in the workspace or the exit code can't be known,
        and `IrisConfigError` if no command can run here.
        """
        ...

    async def aclose(self) -> None:
        """Kill all that is left."""
        ...
