"""A hook's handler that is a command."""

import asyncio

from pydantic import JsonValue

from iris_domain.errors import IrisError
from iris_domain.hooks import HookInput
from iris_domain.ports.commands import Command
from iris_runtime.commands.running import CommandPlace, CommandStatus, run_command
from iris_runtime.model.json_text import parse_json

MAX_ANSWER_BYTES = 1024 * 1024


class CommandHandler:
    def __init__(self, place: CommandPlace, script: str) -> None:
        self._place, self._script = place, script

    async def handle(self, event: HookInput) -> JsonValue:
        place = self._place
        given = event.model_dump_json().encode() + b"\n"
        command = Command(script=self._script, cwd=place.folder, stdin=given)
        result = await run_command(place.env, command, place.timeout_seconds, place.cleaner, MAX_ANSWER_BYTES)
        if result.status is CommandStatus.CANCELLED:
            raise asyncio.CancelledError
        if result.status is not CommandStatus.EXITED:
            raise IrisError(f"its command ran past command.timeout_seconds ({place.timeout_seconds:g} s)")
        if result.exit_code != 0:
            raise IrisError(f"its command exited with {result.exit_code}. {result.stderr[-500:]}")
        try:
            answer: JsonValue = parse_json(result.stdout.lstrip("\ufeff").strip() or "{}")
        except ValueError:
            raise IrisError(f"its command printed {result.stdout[:200]!r}, not one JSON object") from None
        return answer
