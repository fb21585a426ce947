"""Doing whatever a conversation is due. It is safe to repeat: the journal and its lease decide who acts."""

from contextlib import suppress
from datetime import datetime

from iris_domain.errors import IrisConflictError, IrisStoreError
from iris_domain.journal.events import ActivationCause, CancelRequested
from iris_domain.journal.fold import Conversation
from iris_domain.journal.run_state import RunState
from iris_domain.ports.store import RunQuery, RunRow
from iris_domain.runs import Run, RunPhase, RunResult, UnknownOutcomePolicy
from iris_runtime.agent import Agent
from iris_runtime.journal.opening import open_conversation
from iris_runtime.journal.reader import read_rows, read_run, with_images
from iris_runtime.journal.run_journal import Journal
from iris_runtime.log import log_failure
from iris_runtime.runs.activation import activate, has_live_holder
from iris_runtime.runs.cancel import cancel_run
from iris_runtime.runs.continuing import continue_run
from iris_runtime.runs.fitness import WrongRunner
from iris_runtime.runs.host import Host
from iris_runtime.runs.limits import stop_due, stop_due_at

# A run that kills each process that takes it would otherwise go on doing so.
MAX_RECOVERIES_OF_A_STEP = 10


async def advance_session(
    agent: Agent, session_id: str, on_unknown: UnknownOutcomePolicy, recovers: bool, host: Host
) -> list[RunResult]:
    results = []
    # Whoever took the conversation goes on with it.
    with suppress(IrisConflictError):
        while not host.is_pausing():
            journal = await agent.open_journal(session_id, "", host.publish)
            if (run := await _due_run(agent, session_id, journal.conversation, recovers)) is None:
                break
            journal.run_id = run.run_id
            try:
                if result := await _take(agent, journal, run, on_unknown, host):
                    results.append(result)
            except WrongRunner as error:
                log_failure(f"Conversation '{session_id}' is left for another worker", error, agent.cleaner)
                break
    return results


class Expiries:
    """When each waiting run's time is up. One wait is read once, however often this is asked."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, int], datetime | None] = {}

    async def passed(self, agent: Agent) -> list[RunRow]:
        known, passed, now = {}, [], agent.clock.now()
        async for row in read_rows(agent.store, RunQuery(phase=RunPhase.WAITING, limit=1000)):
            # A run that waits anew has another summary.
            key = row.run_id, hash(row.summary)
            known[key] = due = self._known[key] if key in self._known else await _expiry(agent, row)
            if due and due <= now:
                passed.append(row)
        self._known = known
        return passed


async def _expiry(agent: Agent, row: RunRow) -> datetime | None:
    if Run.model_validate_json(row.summary).agent_id != agent.config.name:
        return None
    try:
        return stop_due_at(await read_run(agent.store, row))
    except IrisStoreError:
        # So it is looked at again, and passed over aloud if it is damaged.
        return row.created_at


async def due_sessions(agent: Agent, expiries: Expiries, recovers: bool) -> list[str]:
    candidates = {row.session_id: row.created_at for row in await expiries.passed(agent)}
    for phase in (RunPhase.QUEUED, RunPhase.ACTIVE) if recovers else (RunPhase.QUEUED,):
        async for row in read_rows(agent.store, RunQuery(phase=phase, limit=1000)):
            if Run.model_validate_json(row.summary).agent_id == agent.config.name:
                candidates[row.session_id] = row.created_at
    longest_waiting_first = sorted(candidates, key=candidates.__getitem__)
    return [session_id for session_id in longest_waiting_first if await _is_due(agent, session_id, recovers)]


async def _is_due(agent: Agent, session_id: str, recovers: bool) -> bool:
    if await has_live_holder(agent, session_id):
        return False
    try:
        conversation = await open_conversation(agent.store, session_id)
    except IrisStoreError as error:
        # One that is damaged, or of a newer format, must not hide the others.
        log_failure(f"Conversation '{session_id}' is passed over", error, agent.cleaner)
        return False
    return await _due_run(agent, session_id, conversation, recovers) is not None


async def _due_run(
    agent: Agent, session_id: str, conversation: Conversation, recovers: bool
) -> RunState | None:
    run = conversation.run
    if run is None or run.finished:
        run = next(map(RunState.of, conversation.queued.values()), None)
    # A child is entered through its parent.
    if run is None or run.started.agent_id != agent.config.name or run.started.parent_run_id:
        return None
    if run.phase is RunPhase.WAITING:
        return run if stop_due(run, agent.clock.now()) else None
    if run.phase is RunPhase.ACTIVE and (not recovers or await has_live_holder(agent, session_id)):
        return None
    return run


async def _take(
    agent: Agent, journal: Journal, run: RunState, on_unknown: UnknownOutcomePolicy, host: Host
) -> RunResult | None:
    if not run.has_begun:
        message = await with_images(agent.store, run.started.message)
        namespace = run.started.memory_namespace or journal.conversation.memory_namespace
        journal.stage(run.started.model_copy(update={"message": message, "memory_namespace": namespace}))
        return await activate(agent, journal, host, ActivationCause.START)
    if run.phase is RunPhase.ACTIVE and run.recoveries >= MAX_RECOVERIES_OF_A_STEP:
        reason = f"it was recovered {run.recoveries} times without finishing a step"
        return await cancel_run(agent, run.run_id, CancelRequested(reason=reason), host)
    return await continue_run(agent, journal, run, host, on_unknown)
