"""`exec_command` and `run_python`."""

import posixpath
from abc import abstractmethod
from collections.abc import Callable
from contextlib import closing
from pathlib import PurePosixPath
from typing import TypeVar

from pydantic import Field

from iris_domain.cleaning import MASK
from iris_domain.command_output import CommandOutput
from iris_domain.config.fields import PositiveNumber, Section, Text
from iris_domain.errors import IrisToolError
from iris_domain.ports.commands import Command, OutputSink
from iris_domain.ports.tools import Arguments
from iris_domain.simple_commands import is_listed
from iris_domain.tools import CallReview, Capability, ToolContext, ToolResult
from iris_domain.values import compact_json, digest_of
from iris_runtime.commands.live import LiveOutput
from iris_runtime.commands.running import CommandPlace, CommandResult, CommandStatus, run_command
from iris_runtime.tools.builtin import BuiltinSource, ShowsOutput

# Linux takes 128 KiB in one argument.
MAX_COMMAND_BYTES = 100_000


class _ShellCall(Section):
    """Run a shell command, in a new shell with no input."""

    command: Text
    cwd: str = Field(default=".", description="A folder in the workspace.")
    timeout_seconds: PositiveNumber | None = None


class _PythonCall(Section):
    """Run Python code, in a new process with no input. Print what you want to see."""

    code: Text
    cwd: str = Field(default=".", description="A folder in the workspace.")
    timeout_seconds: PositiveNumber | None = None


Call = TypeVar("Call", bound=_ShellCall | _PythonCall)


class _CommandTool(BuiltinSource[Call], ShowsOutput):
    def __init__(self, name: str, arguments: type[Call], place: CommandPlace, more: str = "") -> None:
        self._place = place
        more += f"{place.env.info.summary} It is killed after {place.timeout_seconds:g} s at most."
        super().__init__(name, arguments, more=more, capabilities=(Capability.EXECUTE,))

    @abstractmethod
    def _command(self, given: Call) -> Command: ...

    async def run(self, given: Call, context: ToolContext) -> ToolResult:
        return await self._run(given, None)

    async def call_in_sight(
        self, arguments: Arguments, context: ToolContext, show: Callable[[CommandOutput], None]
    ) -> ToolResult:
        with closing(LiveOutput(show, context.call_id, self.definition.name, self._place.cleaner)) as live:
            return await self._run(self._parse(arguments), live.add)

    async def _run(self, given: Call, watch: OutputSink | None) -> ToolResult:
        place = self._place
        seconds = min(given.timeout_seconds or place.timeout_seconds, place.timeout_seconds)
        result = await run_command(place.env, self._command(given), seconds, place.cleaner, watch=watch)
        return ToolResult(text=_describe(result), is_error=result.exit_code != 0)


class ShellTool(_CommandTool[_ShellCall]):
    def __init__(self, place: CommandPlace, allowed: tuple[str, ...]) -> None:
        super().__init__("exec_command", _ShellCall, place, f"The shell is {place.env.info.shell}. ")
        self._allowed = allowed

    def preview(self, given: _ShellCall) -> CallReview:
        return review_of_shell(self._place, given.command, given.cwd, self._allowed)

    def _command(self, given: _ShellCall) -> Command:
        return shell_command(self._place, given.command, given.cwd)


class PythonTool(_CommandTool[_PythonCall]):
    def __init__(self, place: CommandPlace) -> None:
        super().__init__("run_python", _PythonCall, place)

    def preview(self, given: _PythonCall) -> CallReview:
        return _review(self._place, self._command(given), given.code)

    def _command(self, given: _PythonCall) -> Command:
        # Unbuffered, so that a time-out still shows what was printed.
        script = f"{self._place.env.info.python} -u -X utf8 -"
        return Command(
            script=script, cwd=_folder(self._place, given.cwd), stdin=_runnable(given.code).encode()
        )


def shell_command(place: CommandPlace, script: str, cwd: str) -> Command:
    if len(script.encode()) > MAX_COMMAND_BYTES:
        raise IrisToolError(f"The command is over {MAX_COMMAND_BYTES:,} bytes. Put it in a file.")
    return Command(script=_runnable(script), cwd=_folder(place, cwd))


def review_of_shell(place: CommandPlace, script: str, cwd: str, allowed: tuple[str, ...]) -> CallReview:
    command = shell_command(place, script, cwd)
    listed = is_listed(script, allowed, posix=place.env.info.shell == "/bin/sh")
    return _review(place, command, script, preapproved=listed)


def _review(place: CommandPlace, command: Command, text: str, *, preapproved: bool = False) -> CallReview:
    cwd = command.cwd.relative_to(place.folder)
    return CallReview(
        preview=f"# in {cwd}\n{text}" if cwd.parts else text,
        subject=digest_of(compact_json([str(cwd), text]).encode()),
        preapproved=preapproved,
    )


def _folder(place: CommandPlace, cwd: str) -> PurePosixPath:
    top = PurePosixPath(place.env.info.workspace.replace("\\", "/"), place.folder)
    folder = PurePosixPath(posixpath.normpath(top / cwd))
    if "\0" in cwd or not folder.is_relative_to(top):
        raise IrisToolError(f"cwd {cwd!r} is outside the workspace. Use a path relative to it.")
    return place.folder / folder.relative_to(top)


def _runnable(text: str) -> str:
    if "\0" in text:
        raise IrisToolError("A command can't contain a NUL character.")
    if MASK in text:
        raise IrisToolError(f"Not run: {MASK} stands for a credential, and is not its value.")
    return text


def _describe(result: CommandResult) -> str:
    lines = [f"status: {result.status}"]
    if result.status is CommandStatus.EXITED:
        lines.append(f"exit_code: {result.exit_code}")
    else:
        lines.append("exit_code: none. It was killed, and may have done part of its work.")
    lines.append(f"duration_seconds: {result.duration_seconds:.2f}")
    for name, text in (("stdout", result.stdout), ("stderr", result.stderr)):
        lines += [f"{name}:", text.removesuffix("\n")] if text else []
        lines += [note] if (note := result.notes[name]) else []
    return "\n".join(lines)
