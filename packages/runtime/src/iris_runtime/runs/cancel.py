"""Ending a run from anywhere."""

import asyncio
import time

from iris_domain.journal.events import ActivationCause, CancelRequested, RunFinished
from iris_domain.runs import RunResult
from iris_runtime.agent import Agent
from iris_runtime.runs.activation import activate, is_held
from iris_runtime.runs.continuing import open_run
from iris_runtime.runs.host import Host
from iris_runtime.runs.limits import cancelled

# A holder that has not ended the run by then is frozen or blocked, and is displaced.
HOLDER_SECONDS = 1.5
_LOOK_EVERY_SECONDS = 0.05


async def cancel_run(
    agent: Agent, run_id: str, request: CancelRequested, host: Host, patience: float = HOLDER_SECONDS
) -> RunResult:
    patience_ends = time.monotonic() + patience
    while True:
        journal, run = await open_run(agent, run_id, host)
        if run.finished:
            return run.result()
        if not run.has_begun:
            ending = cancelled(agent.cleaner.value(request))
            finished = RunFinished(stop_reason=ending.reason, error=ending.error)
            if result := await journal.append_unheld(run, finished):
                return result
            continue
        if run.cancellation is None:
            stored = await agent.writer(journal.session_id, journal.version, run_id).write_beside(
                agent.cleaner.value(request),
                unless=lambda event: isinstance(event, RunFinished | CancelRequested),
            )
            if stored:
                host.publish(stored)
            continue
        while time.monotonic() < patience_ends and await is_held(agent, run_id):
            await asyncio.sleep(_LOOK_EVERY_SECONDS)
        # If the holder has ended the run, this conflicts, and the next pass returns its result.
        if result := await activate(agent, journal, host, ActivationCause.CLOSE):
            return result
