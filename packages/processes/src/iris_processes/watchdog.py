"""A process that outlives the host just long enough to kill what the host started."""

import asyncio
import os
import subprocess
import sys
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from secrets import token_hex
from typing import cast


class Watchdog:
    """The host's end of it. The other end is `iris_processes.watching`."""

    def __init__(self) -> None:
        self._token = token_hex(8).upper()
        self._process: subprocess.Popen[bytes] | None = None
        self._is_ready = False

    @property
    def mark(self) -> str:
        """A variable to set for each child. Its descendants inherit it, and are found by it if they detach.

        A fork of the host has another, so that its end doesn't take the original's children along.
        """
        return f"_IRIS_CALL_{self._token}_{os.getpid()}"

    def start(self) -> None:
        """Does nothing while it runs. Raises `OSError`."""
        if self._process and self._process.poll() is None:
            return
        self._release()
        # Not the working folder, where a command may have written a module.
        places = [str(Path(__file__).parents[1]), *filter(os.path.isabs, sys.path)]
        self._process = subprocess.Popen(
            [sys.executable, "-S", "-P", "-m", "iris_processes.watching", self.mark],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(places)},
            # Out of reach of a signal to the host's whole group.
            start_new_session=True,
        )

    async def ready(self) -> None:
        """Waits until it watches. Raises `OSError` if it can't."""
        if self._is_ready:
            return
        # `peek` leaves the byte there, for others who wait.
        output = cast(BufferedReader, self._process and self._process.stdout)
        with suppress(ValueError):  # It was closed meanwhile.
            self._is_ready = bool(await asyncio.to_thread(output.peek))
        if not self._is_ready:
            raise OSError(0, f"{sys.executable} could not run Iris's watchdog")

    def watch(self, session: int) -> None:
        """Adds a child that leads a session. Its members are then found even if they drop the mark."""
        if self._process and self._process.stdin:
            with suppress(OSError):  # It was killed, and `start` replaces it.
                os.write(self._process.stdin.fileno(), b"%d\n" % session)

    async def aclose(self) -> None:
        """Ends it without killing anything else."""
        if process := self._process:
            process.kill()
            self._release()
            await asyncio.to_thread(process.wait)

    def _release(self) -> None:
        process, self._process, self._is_ready = self._process, None, False
        if process and process.stdin and process.stdout:
            process.stdin.close()
            process.stdout.close()
