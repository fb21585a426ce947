"""The jobs. Each says only "advance this conversation", so losing or repeating one harms nothing."""

import asyncio
import hashlib
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

import psycopg
from procrastinate import App, PsycopgConnector
from procrastinate.exceptions import AlreadyEnqueued, ConnectorException
from procrastinate.schema import SchemaManager
from psycopg import AsyncConnection, sql

import iris
from iris.exceptions import IrisStoreError

ADVANCE = "iris.advance"
_CONNECTIONS = 4
_WAIT_SECONDS = 10


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


# The journal can fill a queue again. So a new Procrastinate gets new tables, and nothing is migrated.
_SCHEMA = f"iris_queue_{_short_hash(SchemaManager.get_schema())[:8]}"


class JobQueue:
    """One agent's. Others may share the database."""

    def __init__(self, app: App, agent_id: str) -> None:
        self.app, self.name = app, _short_hash(agent_id)

    async def wake(self, session_id: str) -> None:
        """No job takes Procrastinate's lock, which a frozen worker would keep."""
        job = self.app.configure_task(ADVANCE, queue=self.name, queueing_lock=f"{self.name} {session_id}")
        with as_store_errors(), suppress(AlreadyEnqueued):
            async with asyncio.timeout(_WAIT_SECONDS):
                await job.defer_async(session_id=session_id)


@asynccontextmanager
async def open_queue(runner: iris.AgentRunner) -> AsyncIterator[JobQueue]:
    described, url = runner.describe_configuration(), iris.get_config().database_url
    if not described.storage.is_shared or url is None:
        raise iris.IrisConfigError(
            "The queue needs session.backend: postgres, or another shared store, and IRIS_DATABASE_URL."
        )
    # The store says best what is wrong with the database.
    await runner.list_runs(limit=1)
    for name in ("procrastinate", "psycopg"):
        # Their tracebacks say less than our messages do, and aren't cleaned of credentials.
        logging.getLogger(name).addHandler(logging.NullHandler())
        logging.getLogger(name).propagate = False
    options = {"connect_timeout": _WAIT_SECONDS}
    connector = PsycopgConnector(
        conninfo=url,
        kwargs=options,
        configure=_configure,
        min_size=1,
        max_size=_CONNECTIONS,
        timeout=_WAIT_SECONDS,
    )
    app = App(connector=connector)
    try:
        with as_store_errors():
            await app.open_async()
            async with connector.pool.connection() as connection:
                await _create_tables(connection)
        yield JobQueue(app, described.agent_config.name)
    finally:
        await app.close_async()


@contextmanager
def as_store_errors() -> Iterator[None]:
    try:
        yield
    except (ConnectorException, psycopg.Error, TimeoutError) as error:
        cause = error.__cause__ if isinstance(error, ConnectorException) else error
        # Only the server's own words are sure to hold no password.
        words = cause.diag.message_primary if isinstance(cause, psycopg.Error) else None
        raise IrisStoreError(f"The queue can't be used: {words or 'the database does not answer'}.") from None


async def _configure(connection: AsyncConnection) -> None:
    # Or a process that is frozen between a statement and its commit would keep its locks.
    await connection.set_autocommit(True)
    await connection.execute(sql.SQL("SET search_path = {}").format(sql.Identifier(_SCHEMA)))


async def _create_tables(connection: AsyncConnection) -> None:
    found = await connection.execute("SELECT 1 FROM pg_namespace WHERE nspname = %s", [_SCHEMA])
    if await found.fetchone():
        return
    # One message is one transaction. Of two that race, the second waits and then finds the name taken.
    with suppress(psycopg.errors.DuplicateSchema, psycopg.errors.UniqueViolation):
        await connection.execute(f"CREATE SCHEMA {_SCHEMA}; {SchemaManager.get_schema()}".encode())
