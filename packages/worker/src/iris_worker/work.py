"""A worker's life: take jobs, put back what was dropped, outlast the database, and stop between steps."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Status

from iris.exceptions import IrisError
from iris.harness import AgentRunner, RunResult
from iris_worker.queue import ADVANCE, JobQueue, as_store_errors

logger = logging.getLogger("iris.worker")

SWEEP_SECONDS = 5
_RECONNECT_SECONDS = 1.0
_SIGN_OFF_SECONDS = 20


async def work(
    runner: AgentRunner,
    queue: JobQueue,
    stop: asyncio.Event,
    *,
    concurrency: int,
    on_unknown: str,
    report: Callable[[RunResult], None],
) -> None:
    """Until `stop` is set, and the runs at work have been paused for another worker to take."""

    @queue.app.task(name=ADVANCE, queue=queue.name)
    async def advance(session_id: str) -> None:
        async def attempt() -> None:
            for result in () if stop.is_set() else await runner.advance(session_id, on_unknown=on_unknown):
                report(result)
            if stop.is_set():
                await queue.wake(session_id)

        await _logged(attempt(), f"Conversation '{session_id}' will be taken up again")

    # It takes its turn in the queue, so it comes once for each pass through a backlog.
    @queue.app.periodic(cron=f"* * * * * */{SWEEP_SECONDS}", periodic_id=queue.name)
    @queue.app.task(name="iris.sweep", queue=queue.name, queueing_lock=queue.name)
    async def sweep(timestamp: int) -> None:
        await _logged(_sweep(runner, queue), "The search for dropped work will be made again")

    asyncio.get_running_loop().set_exception_handler(_overlook_lost_jobs)
    taking = asyncio.create_task(_take_jobs(queue, concurrency))
    try:
        await stop.wait()
    finally:
        stop.set()
        # Procrastinate then takes no more, and waits for the jobs that it has.
        taking.cancel()
        await runner.pause_runs()
        # It signs off in the database, which may be frozen.
        await asyncio.wait([taking], timeout=_SIGN_OFF_SECONDS)


async def _take_jobs(queue: JobQueue, concurrency: int) -> None:
    task = asyncio.current_task()
    assert task is not None
    # Procrastinate gives up when the database restarts, or when it finds itself written off as dead.
    while True:
        taking = queue.app.run_worker_async(
            queues=[queue.name],
            concurrency=concurrency,
            delete_jobs="always",
            install_signal_handlers=False,
            fetch_job_polling_interval=1.0,
        )
        await _logged(taking, "The worker will connect again")
        if task.cancelling():
            return
        await asyncio.sleep(_RECONNECT_SECONDS)


async def _sweep(runner: AgentRunner, queue: JobQueue) -> None:
    """The journal, and not the queue, says what is left to do."""
    for session_id in await runner.list_due_sessions():
        await queue.wake(session_id)
    jobs = queue.app.job_manager
    for job in await jobs.get_stalled_jobs(queue=queue.name):
        with suppress(ConnectorException):
            await jobs.finish_job(job, Status.FAILED, delete_job=True)


async def _logged(attempt: Awaitable[None], consequence: str) -> None:
    try:
        with as_store_errors():
            await attempt
    except Exception as error:
        cause = str(error) if isinstance(error, IrisError) else f"Unexpected {type(error).__name__}."
        logger.warning("%s. %s", consequence, cause, exc_info=logger.isEnabledFor(logging.DEBUG))


def _overlook_lost_jobs(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Procrastinate fails unheard to close a job that a sweep has removed, or while the database is down."""
    if not isinstance(context.get("exception"), ConnectorException):
        loop.default_exception_handler(context)
