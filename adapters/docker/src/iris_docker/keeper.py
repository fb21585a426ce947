"""The host's side of `keeper.sh`: the resident shell that kills a call's processes."""

import asyncio
import os
from itertools import islice
from pathlib import Path

from iris_docker.scripts import invocation
from iris_docker.stream import Stream
from iris_domain.errors import IrisConfigError

_PATIENCE_SECONDS = 15
_REFUSALS = {
    "barred": "The container's user may not enter the workspace. Run Iris as the folder's owner: "
    "even root has no privileges there.",
    "blind": "The Docker engine does not show this machine's workspace in the container. "
    "Use an engine on this machine, or share the folder with it at the same path.",
    "unmarked": "The image's /bin/sh can't mark a command's processes with `ulimit -x`, so they could not "
    "be stopped. Set command.docker.image to one whose shell is dash, bash or busybox.",
}


def keeper_invocation(workspace: Path) -> list[str]:
    """With names by which to tell the workspace from another machine's folder at the same path."""
    with os.scandir(workspace) as entries:
        # A mount that hides `.iris` or `.env` makes that name appear in any folder.
        names = (entry.name for entry in entries if entry.name.isprintable() and entry.name[0] != ".")
        return invocation("keeper.sh", *islice(names, 8))


class Keeper:
    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._turn = asyncio.Lock()

    async def greet(self) -> None:
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                answer = await self._stream.ask("")
        except (EOFError, TimeoutError) as error:
            answer = str(error) or "no answer"
        if answer != "ready":
            raise IrisConfigError(
                _REFUSALS.get(answer)
                or f"The container's shell did not start ({answer}). "
                "Check the image, memory_mb and pids_limit under command.docker."
            )

    async def kill(self, mark: int, group: int) -> bool:
        """Whether every process with the mark is certainly gone."""
        async with self._turn:
            try:
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    return await self._stream.ask(f"{mark} {group}") == "killed"
            except (EOFError, TimeoutError):
                # A late answer must not be taken for the next one's.
                self._stream.close()
                return False

    async def answers(self) -> bool:
        # Nothing has this mark.
        return await self.kill(-1, 1)
