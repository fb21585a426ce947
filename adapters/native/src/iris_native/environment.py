"""The `CommandEnv` over this machine's shell."""

import asyncio
import os
import shlex
import sys
from collections.abc import Mapping, Set
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePosixPath
from subprocess import DEVNULL, PIPE
from typing import TYPE_CHECKING

from iris_domain.errors import IrisToolError
from iris_domain.ports.commands import Command, CommandEnvInfo, OutputSink
from iris_native.shell import Shell
from iris_processes.watchdog import Watchdog

if TYPE_CHECKING:
    from psutil import Process

_POSIX = os.name == "posix"


class NativeCommandEnv:
    def __init__(self, workspace: Path, variables: Mapping[str, str]) -> None:
        self._workspace, self._variables = workspace, dict(variables)
        self._watchdog = Watchdog()
        self._numbers, self._has_run = count(), False
        self._open: set[Shell] = set()
        self._left_behind: list[Process] = []

    @property
    def info(self) -> CommandEnvInfo:
        return CommandEnvInfo(
            shell="/bin/sh" if _POSIX else "cmd.exe",
            python=shlex.quote(sys.executable) if _POSIX else f'"{sys.executable}"',
            workspace=str(self._workspace),
            summary="It runs on the user's own machine.",
        )

    async def run(self, command: Command, on_output: OutputSink) -> int:
        number, self._has_run = str(next(self._numbers)), True
        script, stdin = _held_until_watched(command)
        shell = Shell(on_output, stdin, self._open, self._watchdog)
        try:
            folder = self._folder(command.cwd)
            self._watchdog.start()
            await self._watchdog.ready()
            await asyncio.get_running_loop().subprocess_shell(
                lambda: shell,
                script,
                stdin=PIPE if stdin else DEVNULL,
                cwd=folder,
                env=self._variables | {self._watchdog.mark: number},
                start_new_session=_POSIX,
            )
            await shell.ended.wait()
        except OSError as error:
            raise IrisToolError(f"The shell could not be started: {error.strerror}.") from None
        except asyncio.CancelledError:
            await self._kill(number, {shell} if hasattr(shell, "transport") else set(), [])
            raise
        finally:
            shell.stop_reporting()
        self._note_survivors(shell.transport.get_pid())
        code = shell.transport.get_returncode()
        assert code is not None
        return code

    async def aclose(self) -> None:
        if self._has_run:
            running = {shell for shell in self._open if shell.transport.get_returncode() is None}
            await self._kill(None, running, self._left_behind)
            for shell in list(self._open):
                shell.transport.close()
            self._left_behind, self._has_run = [], False
            await self._watchdog.aclose()

    def _folder(self, cwd: PurePosixPath) -> Path:
        folder = Path(os.path.realpath(self._workspace / cwd))
        if not (folder.is_dir() and folder.is_relative_to(os.path.realpath(self._workspace))):
            raise IrisToolError(f"'{cwd}' is not a folder in the workspace.")
        return folder

    async def _kill(self, number: str | None, shells: Set[Shell], known: "list[Process]") -> None:
        from iris_processes.killing import kill_all

        ids = {shell.transport.get_pid() for shell in shells}
        await asyncio.to_thread(kill_all, self._watchdog.mark, number, ids, known)
        with suppress(TimeoutError):
            async with asyncio.timeout(0.5):
                for shell in shells:
                    await shell.ended.wait()

    def _note_survivors(self, group: int) -> None:
        """As processes and not as a number, which a stranger may have been given by closing time."""
        try:
            os.killpg(group, 0)
        except (OSError, AttributeError):
            return
        from iris_processes.killing import session_members

        self._left_behind = [p for p in self._left_behind if p.is_running()] + session_members(group)


def _held_until_watched(command: Command) -> tuple[str, bytes]:
    """The script and its input. The shell waits for a first line, sent once the watchdog knows of it."""
    if not _POSIX:
        return command.script, command.stdin
    # Some programs search a pipe, even an empty one, in place of their folder.
    no_input = "" if command.stdin else "exec </dev/null; "
    # On the script's first line, so that the line numbers in errors stay right.
    return f"read _ || exit; {no_input}{command.script}", b"\n" + command.stdin
