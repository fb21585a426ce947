"""One command, from its start to its result."""

import asyncio
import time
from enum import StrEnum
from pathlib import PurePosixPath
from typing import NamedTuple

from iris_domain.cleaning import Cleaner
from iris_domain.ports.commands import Command, CommandEnv, OutputSink, OutputStream
from iris_domain.values import Frozen
from iris_runtime.commands.output import HEAD_BYTES, CappedOutput


class CommandStatus(StrEnum):
    EXITED = "exited"
    TIMED_OUT = "timed_out"
    CANCELLED = "cancelled"


class CommandResult(Frozen):
    status: CommandStatus
    exit_code: int | None
    duration_seconds: float
    stdout: str
    stderr: str
    notes: dict[str, str]
    """For each stream, on how its bytes were read. Most are empty."""


async def run_command(
    env: CommandEnv,
    command: Command,
    seconds: float,
    cleaner: Cleaner,
    head_bytes: int = HEAD_BYTES,
    *,
    watch: OutputSink | None = None,
) -> CommandResult:
    """A cancelled command is a result too, so that its output is kept. Use `raise_if_cancelled` after it."""
    streams, began = {"stdout": CappedOutput(head_bytes), "stderr": CappedOutput()}, time.monotonic()
    status, code = CommandStatus.EXITED, None

    def add(stream: OutputStream, data: bytes) -> None:
        streams[stream].add(data)
        if watch:
            watch(stream, data)

    try:
        async with asyncio.timeout(seconds):
            code = await env.run(command, add)
    except TimeoutError:
        status = CommandStatus.TIMED_OUT
    except asyncio.CancelledError:
        status = CommandStatus.CANCELLED
    read = {name: stream.read(cleaner) for name, stream in streams.items()}
    return CommandResult(
        status=status,
        exit_code=code,
        duration_seconds=time.monotonic() - began,
        stdout=read["stdout"].text,
        stderr=read["stderr"].text,
        notes={name: output.note for name, output in read.items()},
    )


class CommandPlace(NamedTuple):
    env: CommandEnv
    folder: PurePosixPath
    """This agent's workspace, within the environment's."""
    timeout_seconds: float
    cleaner: Cleaner
