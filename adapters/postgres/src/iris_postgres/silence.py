"""Breaking off statements that a frozen server will never answer. Its kernel still acknowledges packets."""

import asyncio
import socket
import time
from contextlib import suppress

import psycopg
from psycopg import AsyncConnection

from iris_postgres.address import Address

# Longer than the wait for a lock, which ends with a better message.
_LONGEST_STATEMENT_SECONDS = 120


class SilenceWatch:
    """For one event loop. A statement may be slow for as long as the server answers a new connection."""

    def __init__(self, address: Address, wait_seconds: float) -> None:
        self._address, self._longest = address, max(wait_seconds, _LONGEST_STATEMENT_SECONDS)
        self._patience = max(wait_seconds / 4, 0.05)
        self._in_use: dict[AsyncConnection, tuple[float, bool]] = {}
        self._task: asyncio.Task[None] | None = None
        self.silent_since: float | None = None

    def add(self, connection: AsyncConnection, *, may_take_long: bool = False) -> None:
        self._in_use[connection] = time.monotonic(), may_take_long
        self._task = self._task or asyncio.create_task(self._watch())

    def remove(self, connection: AsyncConnection) -> None:
        del self._in_use[connection]

    async def aclose(self) -> None:
        if (task := self._task) and not self._in_use:
            self._task = None
            task.cancel()
            await asyncio.wait([task])

    async def _watch(self) -> None:
        while self._in_use:
            await asyncio.sleep(self._patience)
            now = time.monotonic()
            if slow := {one: use for one, use in self._in_use.items() if now - use[0] >= self._patience}:
                answers = await self._answers()
                for connection, use in slow.items():
                    began, may_take_long = use
                    is_overdue = not may_take_long and now - began >= self._longest
                    if self._in_use.get(connection) is use and (is_overdue or not answers):
                        self.silent_since = min(self.silent_since or began, began)
                        _cut(connection)
        self._task = None

    async def _answers(self) -> bool:
        try:
            await (await AsyncConnection.connect(self._address.conninfo)).close()
        except psycopg.errors.ConnectionTimeout:
            return False
        except psycopg.Error:
            # A refusal is an answer.
            pass
        return True


def _cut(connection: AsyncConnection) -> None:
    """Its user then finds it lost. Cancelling them would make psycopg wait for the server again."""
    with suppress(psycopg.Error, OSError):
        borrowed = socket.socket(fileno=connection.fileno())
        try:
            borrowed.shutdown(socket.SHUT_RDWR)
        finally:
            borrowed.detach()
