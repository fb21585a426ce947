"""Going on with a run: after a person's answer, or after a crash."""

from iris_domain.errors import IrisConflictError, IrisRunStateError
from iris_domain.interactions import Response, same_decision
from iris_domain.journal.events import ActivationCause
from iris_domain.journal.run_state import RunState
from iris_domain.runs import RunPhase, RunResult, StopReason, UnknownOutcomePolicy
from iris_runtime.agent import Agent
from iris_runtime.journal.reader import read_run, require_run
from iris_runtime.journal.run_journal import Journal
from iris_runtime.journal.writer import LEASE_SECONDS
from iris_runtime.runs.activation import activate, has_live_holder
from iris_runtime.runs.answers import resolution
from iris_runtime.runs.fitness import require_own_run
from iris_runtime.runs.host import Host
from iris_runtime.runs.limits import stop_due

_OUT_OF_TIME = (StopReason.INTERACTION_EXPIRED, StopReason.DEADLINE_EXCEEDED)


async def open_run(agent: Agent, run_id: str, host: Host) -> tuple[Journal, RunState]:
    """The run can be activated only if it has begun and is unfinished, and so is the journal's latest."""
    row = await require_run(agent.store, run_id)
    journal = await agent.open_journal(row.session_id, run_id, host.publish)
    latest = journal.conversation.run
    if queued := journal.conversation.queued.get(run_id):
        return journal, RunState.of(queued)
    return journal, latest if latest and latest.run_id == run_id else await read_run(agent.store, row)


async def resume_run(
    agent: Agent,
    run_id: str,
    interaction_id: str,
    response: Response,
    host: Host,
    *,
    only_store: bool = False,
    force: bool = False,
) -> RunResult:
    response = agent.cleaner.value(response)
    while True:
        journal, run = await open_run(agent, run_id, host)
        if not force:
            require_own_run(agent, run)
        if earlier := run.responses.get(interaction_id):
            if not same_decision(earlier, response):
                by = f" by {earlier.actor}" if earlier.actor else ""
                raise IrisRunStateError(
                    f"'{interaction_id}' was already answered{by} in another way ({earlier.type})."
                )
            # The answer is saved. If its process died, this carries on from there.
            result = run.result() if only_store else await continue_run(agent, journal, run, host)
        elif run.finished and run.finished.stop_reason in _OUT_OF_TIME:
            result = run.result()
        elif run.is_held_up and stop_due(run, agent.clock.now()):
            result = await continue_run(agent, journal, run, host)
        else:
            answer = await resolution(agent, journal, run, interaction_id, response, host)
            is_first = interaction_id == next(iter(run.pending))
            if not only_store and (
                run.phase is RunPhase.QUEUED or (run.phase is RunPhase.WAITING and is_first)
            ):
                result = await activate(agent, journal, host, ActivationCause.RESUME, answer=answer)
            else:
                # Whoever is at work on an earlier call finds it at their next commit.
                result = await journal.append_unheld(run, answer)
        if result:
            return result


async def recover_run(
    agent: Agent,
    run_id: str,
    on_unknown: UnknownOutcomePolicy,
    force: bool,
    host: Host,
    actor: str | None = None,
) -> RunResult:
    while True:
        journal, run = await open_run(agent, run_id, host)
        if not force:
            require_own_run(agent, run)
        if result := await continue_run(agent, journal, run, host, on_unknown, force, actor):
            return result


async def continue_run(
    agent: Agent,
    journal: Journal,
    run: RunState,
    host: Host,
    on_unknown: UnknownOutcomePolicy = UnknownOutcomePolicy.STOP,
    force: bool = False,
    actor: str | None = None,
) -> RunResult | None:
    if run.phase is RunPhase.WAITING and stop_due(run, agent.clock.now()):
        return await activate(agent, journal, host, ActivationCause.CLOSE)
    if run.phase is RunPhase.QUEUED:
        if not run.has_begun:
            raise IrisRunStateError(f"Run '{run.run_id}' has not begun. A worker begins it in its turn.")
        return await activate(agent, journal, host, ActivationCause.RESUME, on_unknown=on_unknown)
    if run.phase is not RunPhase.ACTIVE:
        return run.result()
    if not force and await has_live_holder(agent, journal.session_id):
        raise IrisConflictError(
            f"Someone else is at work on run '{run.run_id}'. If they died on another machine, their lease "
            f"ends within {LEASE_SECONDS:g} s. To displace them now, recover with force."
        )
    return await activate(agent, journal, host, ActivationCause.RECOVER, on_unknown=on_unknown, actor=actor)
