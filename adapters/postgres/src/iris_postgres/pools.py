"""A pool of connections, which is replaced as a whole when the server goes away."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from psycopg import AsyncConnection
from psycopg.errors import ConnectionTimeout
from psycopg_pool import AsyncConnectionPool

from iris_postgres.address import Address
from iris_postgres.schema import migrate
from iris_postgres.silence import SilenceWatch

# Whatever the role's defaults are. The functions need each of their statements to see the latest commits.
# Only a migration is a transaction of several statements, and a process may be frozen inside one.
_SETTINGS = """
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SET default_transaction_isolation = 'read committed';
    SET idle_in_transaction_session_timeout = '5s';
    SET lock_timeout = '60s';
    SET jit = off"""


class Pools:
    """For one event loop. A pool only logs why it can't connect, so a plain connection goes before each."""

    def __init__(self, address: Address, size: int, wait_seconds: float) -> None:
        self._address, self._size, self._wait_seconds = address, size, wait_seconds
        self.watch = SilenceWatch(address, wait_seconds)
        self._pool: AsyncConnectionPool | None = None
        self._opening: asyncio.Task[AsyncConnectionPool] | None = None
        self._closing: set[asyncio.Task[None]] = set()
        self.has_connected = False

    @asynccontextmanager
    async def connection(self, seconds_left: float | None) -> AsyncIterator[AsyncConnection]:
        pool = self._pool or await self._opened(seconds_left)
        connection = await pool.getconn(seconds_left or self._wait_seconds)
        self.watch.add(connection)
        try:
            yield connection
            self.watch.silent_since = None
        finally:
            self.watch.remove(connection)
            try:
                if connection.broken:
                    await asyncio.shield(self._retire(pool))
            finally:
                await pool.putconn(connection)

    async def aclose(self) -> None:
        if opening := self._opening:
            if self.watch.silent_since:
                opening.cancel()
            await asyncio.wait([opening])
            # One that was cancelled before it began has not cleared this.
            if self._opening is opening:
                self._opening = None
        await self.watch.aclose()
        if self._pool:
            self._retire(self._pool)
        if self._closing:
            await asyncio.wait(self._closing)

    async def _opened(self, seconds_left: float | None) -> AsyncConnectionPool:
        """Only a silent server is not waited for. One that answers may be busy with a long migration."""
        opening = self._opening or self._begin_opening()
        while not (await asyncio.wait([opening], timeout=seconds_left))[0]:
            if self.watch.silent_since:
                raise ConnectionTimeout("connection timeout expired")
        if opening.cancelled():
            raise ConnectionTimeout("the store was closed")
        return opening.result()

    def _begin_opening(self) -> asyncio.Task[AsyncConnectionPool]:
        self._opening = asyncio.create_task(self._open())
        # Those who waited for it may all have been cancelled.
        self._opening.add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._opening

    async def _open(self) -> AsyncConnectionPool:
        began = time.monotonic()
        try:
            async with await AsyncConnection.connect(self._address.conninfo, autocommit=True) as connection:
                self.has_connected, self.watch.silent_since = True, None
                self.watch.add(connection, may_take_long=True)
                try:
                    await _configure(connection)
                    await migrate(connection, self._address.location)
                finally:
                    self.watch.remove(connection)
            pool = AsyncConnectionPool(
                self._address.conninfo,
                kwargs={"autocommit": True},
                min_size=1,
                max_size=self._size,
                configure=_configure,
                name="iris",
                reconnect_timeout=1,
                reconnect_failed=self._retire_if_empty,
                open=False,
            )
            await pool.open()
            self._pool = pool
            return pool
        except ConnectionTimeout:
            self.watch.silent_since = self.watch.silent_since or began
            raise
        finally:
            self._opening = None

    def _retire(self, pool: AsyncConnectionPool) -> asyncio.Task[None]:
        """Its connections in use finish their work. Those who wait for one get an error, and try again."""
        if self._pool is pool:
            self._pool = None
        self._closing.add(task := asyncio.create_task(pool.close(timeout=1)))
        task.add_done_callback(self._closing.discard)
        return task

    async def _retire_if_empty(self, pool: AsyncConnectionPool) -> None:
        if not pool.get_stats()["pool_size"]:
            self._retire(pool)


async def _configure(connection: AsyncConnection) -> None:
    await connection.execute(_SETTINGS)
