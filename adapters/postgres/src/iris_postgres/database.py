"""What the journal's store and the memory's have in common: running one statement, through an outage."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import psycopg

from iris_domain.errors import IrisConflictError, IrisStoreError
from iris_domain.ports.store import StorageInfo
from iris_domain.values import digest_of
from iris_postgres.address import Address
from iris_postgres.pools import Pools

# Raised by Iris's own functions, with a message for the caller.
_CONFLICT = "IR001"
# The connection was lost, the server is stopping or starting, or it broke a deadlock.
_PASSING_STATES = ("08", "57P", "25P03", "40P01")
_PREAMBLE = re.compile(r"^(connection [^:]*: )?(connection to server .*? failed: )?(FATAL: +)?")
# A failed write is followed by a read, to see if it was stored. That must not double the wait.
_REST_SECONDS = 1.0
_SHORTEST_TRY_SECONDS = 0.1
_WRONG_LOOP = (
    "psycopg can't work on Windows' default event loop. In Python, start yours with "
    "asyncio.Runner(loop_factory=asyncio.SelectorEventLoop). For the iris command, use WSL or a container."
)

Run = Callable[[str, Mapping[str, Any]], Awaitable[list[tuple[Any, ...]]]]


class Database:
    """It connects at the first use, and creates its schema then. Processes and machines may share it.

    Each operation is one statement that commits by itself, so a process that is frozen holds no lock.
    """

    def __init__(self, url: str, max_connections: int, wait_seconds: float) -> None:
        self._address, self._size, self._wait_seconds = Address(url), max_connections, wait_seconds
        self._pools: dict[asyncio.AbstractEventLoop, Pools] = {}
        self._resting_until = 0.0

    @property
    def info(self) -> StorageInfo:
        location = self._address.location
        source_id = f"postgres:{digest_of(location.encode(errors='replace'))[:16]}"
        return StorageInfo(backend="postgres", source_id=source_id, path=location, is_shared=True)

    async def aclose(self) -> None:
        """Close the connections. A later call opens them again."""
        if pools := self._pools.get(asyncio.get_running_loop()):
            await pools.aclose()

    async def _run(self, sql: str, values: Mapping[str, Any]) -> list[tuple[Any, ...]]:
        """A statement whose answer was lost is sent again, with `%(again)s` true. It must be safe so."""
        pools, give_up_at, pause = self._pools_of_this_loop(), None, 0.02
        parameters = {name: escaped(value) for name, value in values.items()} | {"again": False}
        began, seconds_left = time.monotonic(), None
        if began < self._resting_until:
            raise IrisStoreError(f"The database {self._address.location} can't be used: it does not answer.")
        while True:
            try:
                async with pools.connection(seconds_left) as connection:
                    sending, parameters = parameters, parameters | {"again": True}
                    cursor = await connection.execute(sql.encode(), sending, binary=True)
                    rows = await cursor.fetchall() if cursor.pgresult and cursor.pgresult.ntuples else []
                return [tuple(map(restored, row)) for row in rows]
            except psycopg.Error as error:
                state, reason = error.sqlstate, _reason(error)
                may_pass = _may_pass(error, pools.has_connected)
            except UnicodeError as error:
                state, reason, may_pass = None, str(error), False
            # Outside the handler, since psycopg's errors carry the connection and so its password.
            if state == _CONFLICT:
                raise IrisConflictError(restored(reason))
            now, silent_since = time.monotonic(), pools.watch.silent_since
            give_up_at = (
                give_up_at or (max(began, silent_since) if silent_since else now) + self._wait_seconds
            )
            if not may_pass or now >= give_up_at:
                if may_pass and silent_since:
                    reason, self._resting_until = "it does not answer.", now + _REST_SECONDS
                waited = f" (tried for {self._wait_seconds:g} s)" if may_pass else ""
                raise IrisStoreError(f"The database {self._address.location} can't be used{waited}: {reason}")
            await asyncio.sleep(pause)
            pause = min(pause * 2, 0.5)
            seconds_left = max(give_up_at - time.monotonic(), _SHORTEST_TRY_SECONDS)

    def _pools_of_this_loop(self) -> Pools:
        if (loop := asyncio.get_running_loop()) not in self._pools:
            living = {other: pools for other, pools in self._pools.items() if not other.is_closed()}
            self._pools = living | {loop: Pools(self._address, self._size, self._wait_seconds)}
        return self._pools[loop]


def _may_pass(error: psycopg.Error, has_connected: bool) -> bool:
    if error.sqlstate:
        return error.sqlstate.startswith(_PASSING_STATES)
    # A server that has never answered is more likely misnamed than restarting, unless it says so.
    return isinstance(error, psycopg.OperationalError) and (
        has_connected or "the database system is" in str(error)
    )


def _reason(error: psycopg.Error) -> str:
    if error.diag.message_primary:
        return error.diag.message_primary
    if isinstance(error, psycopg.InterfaceError) and "ProactorEventLoop" in str(error):
        return _WRONG_LOOP
    # libpq repeats itself for each address, and with and without TLS.
    first_line = str(error).strip().partition("\n")[0]
    return _PREAMBLE.sub("", first_line)


def escaped(value: Any) -> Any:
    """PostgreSQL's text can't hold NUL, so that character is stored as two others."""
    if isinstance(value, str):
        return value.replace("\1", "\1\2").replace("\0", "\1\1")
    return [escaped(item) for item in value] if isinstance(value, list) else value


def restored(value: Any) -> Any:
    if isinstance(value, str) and "\1" in value:
        return value.replace("\1\1", "\0").replace("\1\2", "\1")
    return value
