"""One stretch of work on a run, under the conversation's lease."""

import asyncio
from contextlib import suppress

from iris_domain.config.tools import HookEvent
from iris_domain.errors import IrisConfigError, IrisLeaseError, IrisStoreError
from iris_domain.journal.events import (
    ActivationCause,
    ActivationStarted,
    CancelRequested,
    InteractionResolved,
)
from iris_domain.runs import RunPhase, RunResult, StopReason, UnknownOutcomePolicy
from iris_runtime.agent import Agent
from iris_runtime.hooks.firing import announce_start, hooks_for
from iris_runtime.ids import new_id
from iris_runtime.journal.opening import save_checkpoint
from iris_runtime.journal.reader import read_run
from iris_runtime.journal.run_journal import Journal
from iris_runtime.loop import run_loop
from iris_runtime.provenance.recording import stage_configuration
from iris_runtime.runs.ending import Ending, end_run
from iris_runtime.runs.fitness import (
    WrongRunner,
    deps_for,
    output_rule_for,
    require_its_model,
    require_its_tools,
)
from iris_runtime.runs.host import Host
from iris_runtime.runs.limits import cancelled, stop_due
from iris_runtime.runs.watch import Interruption, watched

CHECKPOINT_EVERY = 256
"""Events. A checkpoint costs its window, so it isn't saved after each run."""


async def has_live_holder(agent: Agent, session_id: str) -> bool:
    """Ask after folding. A holder that came later has moved the journal on, which makes a conflict."""
    status = await agent.store.get_lease(session_id)
    return status is not None and not status.expired and not agent.holders.is_gone(status.lease.holder)


async def is_held(agent: Agent, run_id: str) -> bool:
    row = await agent.store.find_run(run_id)
    return row is not None and row.phase == RunPhase.ACTIVE and await has_live_holder(agent, row.session_id)


async def activate(
    agent: Agent,
    journal: Journal,
    host: Host,
    cause: ActivationCause,
    *,
    on_unknown: UnknownOutcomePolicy | None = None,
    answer: InteractionResolved | None = None,
    actor: str | None = None,
) -> RunResult | None:
    """Take the lease from any holder, and work until the run waits or ends.

    Returns None, having done nothing, if the journal has moved on since it was folded.
    """
    if cause is not ActivationCause.CLOSE and not stop_due(journal.run, agent.clock.now()):
        journal.output = output_rule_for(journal.run, host)
        journal.deps = await deps_for(agent, journal.run, host)
        answers = {answer.interaction_id: answer.response} if answer else {}
        await require_its_tools(agent, journal.run, answers, journal.deps)
        if journal.run.has_begun:
            await require_its_model(agent, journal.run)
    elif hooks_for(agent, HookEvent.RUN_FINISHED):
        # A run can be ended from anywhere, whatever is lacking there.
        with suppress(WrongRunner):
            journal.deps = await deps_for(agent, journal.run, host)
    with agent.holders.new() as holder:
        event = ActivationStarted(
            activation_id=new_id("act"), cause=cause, on_unknown=on_unknown, actor=actor
        )
        journal.stage_activation(event, holder)
        stage_configuration(agent, journal)
        if answer:
            journal.stage(answer)
        try:
            snapshot_id = agent.describe().configuration_snapshot_id
            with agent.tracer.activation(
                journal.run,
                cause,
                (journal.run.started.model or agent.config.model.provider).partition("/")[0],
                snapshot_id,
            ) as span:
                if (held := await _hold(agent, journal, host, cause)) and span:
                    span.describe_run(held)
                return held
        except IrisLeaseError:
            # Being displaced by a cancellation is one of the ways to be cancelled.
            row = await agent.store.find_run(journal.run_id)
            result = (await read_run(agent.store, row)).result() if row else None
            if result and result.run.stop_reason is StopReason.CANCELLED:
                return result
            raise
        except IrisStoreError as error:
            if not journal.has_lease:
                raise
            advice = f"Run '{journal.run_id}' started nothing more. Recover it when the store works."
            raise IrisStoreError(f"{agent.cleaner.text(str(error))} {advice}") from error


async def _hold(agent: Agent, journal: Journal, host: Host, cause: ActivationCause) -> RunResult | None:
    began = journal.version
    try:
        if not await journal.commit():
            return None
        async with watched(agent, journal):
            is_beginning = journal.run.steps == 0 and cause is not ActivationCause.RESUME
            if is_beginning and not stop_due(journal.run, agent.clock.now()):
                await announce_start(agent, journal)
            await run_loop(agent, journal, host)
    except Interruption as interruption:
        await end_run(agent, journal, interruption.ending)
    except IrisConfigError as error:
        await end_run(
            agent, journal, Ending.because(StopReason.FAILED, str(error), code="invalid_configuration")
        )
    except asyncio.CancelledError:
        # If this fails, the run stays as a crash would leave it. The caller is still cancelled.
        with suppress(IrisLeaseError, IrisStoreError):
            await journal.catch_up()
            if journal.has_lease and not host.is_displaced():
                await end_run(agent, journal, cancelled(CancelRequested()))
        raise
    result = journal.run.result()
    if journal.is_committed:
        if began // CHECKPOINT_EVERY < journal.version // CHECKPOINT_EVERY and not agent.is_rerun:
            await save_checkpoint(agent.store, journal.session_id, journal.conversation)
        agent.recent.keep(journal.session_id, journal.conversation)
    return result
