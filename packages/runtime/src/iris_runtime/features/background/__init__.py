"""Commands that go on while the conversation does, such as a development server."""

from collections.abc import Sequence

from iris_runtime.features.background.commands import BackgroundCommands
from iris_runtime.features.background.tools import ListCommands, ReadCommand, StartCommand, StopCommand
from iris_runtime.features.base import Feature, Parts


class Background(Feature):
    name, if_off = (
        "background",
        "This agent has no background commands. Add exec.background to tools.builtin.",
    )

    def __init__(self, parts: Parts) -> None:
        super().__init__(parts)
        place = parts.command_place()
        self._commands = commands = BackgroundCommands(place, parts.config.command.background)
        self.tools = [
            StartCommand(commands, place, parts.config),
            ListCommands(commands),
            ReadCommand(commands, place.timeout_seconds),
            StopCommand(commands),
        ]

    async def erase(self, session_id: str) -> Sequence[str]:
        await self._commands.erase(session_id)
        return ()

    async def aclose(self) -> None:
        await self._commands.aclose()
