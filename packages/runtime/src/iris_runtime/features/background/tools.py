"""`start_command`, `list_commands`, `read_command` and `stop_command`."""

import asyncio
from typing import Annotated

from pydantic import Field

from iris_domain.config.agent import AgentConfig
from iris_domain.config.fields import Number, PositiveNumber, Section, Text
from iris_domain.tools import CallReview, Capability, ToolContext, ToolResult
from iris_runtime.commands.running import CommandPlace
from iris_runtime.commands.tools import review_of_shell, shell_command
from iris_runtime.features.background.commands import BackgroundCommand, BackgroundCommands
from iris_runtime.tools.builtin import BuiltinSource

_LABEL_CHARS = 200
_Wait = Annotated[Number, Field(ge=0, description="How long to wait for it to end, before reporting.")]


class _Start(Section):
    """Start a shell command that goes on in the background, such as a server or a long build."""

    command: Text
    cwd: str = Field(default=".", description="A folder in the workspace.")
    timeout_seconds: PositiveNumber | None = None
    wait_seconds: _Wait = 1


class _List(Section):
    """List this conversation's background commands."""


class _Read(Section):
    """Get a background command's status, and what it has printed since you last looked."""

    id: Text
    wait_seconds: _Wait = 0


class _Stop(Section):
    """Kill a background command, and all that it started."""

    id: Text


class StartCommand(BuiltinSource[_Start]):
    def __init__(self, commands: BackgroundCommands, place: CommandPlace, config: AgentConfig) -> None:
        self._commands, self._place, self._allowed = commands, place, config.permissions.allow_commands
        longest = config.command.background.timeout_seconds
        more = f"{place.env.info.summary} It is killed after {longest:g} s at most."
        super().__init__("start_command", _Start, more=more, capabilities=(Capability.EXECUTE,))

    def preview(self, given: _Start) -> CallReview:
        review = review_of_shell(self._place, given.command, given.cwd, self._allowed)
        return review.model_copy(update={"preview": f"# in the background\n{review.preview}"})

    async def run(self, given: _Start, context: ToolContext) -> ToolResult:
        command = shell_command(self._place, given.command, given.cwd)
        # What a final `&` leaves behind would be out of reach of `stop_command` and of the time limit.
        waiting = "trap wait EXIT; " if self._place.env.info.shell == "/bin/sh" else ""
        command = command.model_copy(update={"script": waiting + command.script, "in_background": True})
        label = " ".join(given.command.split())[:_LABEL_CHARS]
        started = self._commands.start(context, label, command, given.timeout_seconds)
        try:
            await started.wait(min(given.wait_seconds, self._place.timeout_seconds))
        except asyncio.CancelledError:
            # Nobody would learn its id.
            await started.stop()
            raise
        return _report(started)


class ListCommands(BuiltinSource[_List]):
    def __init__(self, commands: BackgroundCommands) -> None:
        super().__init__("list_commands", _List, capabilities=(Capability.READ,))
        self._commands = commands

    async def run(self, given: _List, context: ToolContext) -> ToolResult:
        lines = [f"{one.id} ({one.status}): {one.label}" for one in self._commands.of(context)]
        return ToolResult(text="\n".join(lines) or "There are none.")


class ReadCommand(BuiltinSource[_Read]):
    def __init__(self, commands: BackgroundCommands, longest_wait: float) -> None:
        super().__init__("read_command", _Read, capabilities=(Capability.READ,))
        self._commands, self._longest_wait = commands, longest_wait

    async def run(self, given: _Read, context: ToolContext) -> ToolResult:
        command = self._commands.require(context, given.id)
        await command.wait(min(given.wait_seconds, self._longest_wait))
        return _report(command)


class StopCommand(BuiltinSource[_Stop]):
    def __init__(self, commands: BackgroundCommands) -> None:
        super().__init__("stop_command", _Stop, idempotent=True)
        self._commands = commands

    async def run(self, given: _Stop, context: ToolContext) -> ToolResult:
        command = self._commands.require(context, given.id)
        await command.stop()
        return ToolResult(text=_report(command).text)


def _report(command: BackgroundCommand) -> ToolResult:
    text, skipped = command.unread.take()
    lines = [f"id: {command.id}", f"status: {command.status}", "output:" if text else "No new output."]
    lines += [f"[{skipped:,} characters left out]"] if skipped else []
    lines += [text.removesuffix("\n").replace("\0", "\\0")] if text else []
    return ToolResult(text="\n".join(lines), is_error=command.has_failed)
