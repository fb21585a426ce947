"""Going on from a run that failed or ran out of budget, in a new run that has no input of its own."""

from iris_domain.errors import IrisRunStateError
from iris_domain.journal.events import Retry
from iris_domain.journal.fold import Conversation
from iris_domain.runs import RunLimits, RunResult, StopReason
from iris_domain.values import digest_of
from iris_runtime.agent import Agent
from iris_runtime.arguments import check_request
from iris_runtime.features.base import NextInput
from iris_runtime.runs.continuing import open_run
from iris_runtime.runs.fitness import require_own_run
from iris_runtime.runs.host import Host
from iris_runtime.runs.start import enqueue_run, start_run

_CAN_GO_ON = (StopReason.FAILED, StopReason.BUDGET_EXHAUSTED, StopReason.DEADLINE_EXCEEDED)
_GO_ON = (
    "[Take the unfinished request up again, from where it stopped. Don't repeat a call that has its result.]"
)


async def retry_run(
    agent: Agent,
    run_id: str,
    limits: RunLimits | None,
    model: str | None,
    host: Host,
    *,
    only_store: bool = False,
) -> RunResult:
    """A retry's id derives from its run's, so asking twice, or from two places, starts one."""
    latest = run_id
    while await agent.store.find_run(_retry_id(latest)):
        latest = _retry_id(latest)
    journal, run = await open_run(agent, latest, host)
    require_own_run(agent, run)
    if not (run.finished and run.finished.stop_reason in _CAN_GO_ON):
        if latest != run_id:
            return run.result()
        state = f"ended as {run.finished.stop_reason}" if run.finished else f"is {run.phase}"
        raise IrisRunStateError(
            f"Run '{run_id}' {state}. Only one that failed or ran out of budget can be retried."
        )

    def is_the_last(conversation: Conversation) -> bool:
        return conversation.run is not None and conversation.run.run_id == latest and not conversation.queued

    # Someone else may have just begun this very retry.
    if not is_the_last(journal.conversation) and not await agent.store.find_run(_retry_id(latest)):
        raise IrisRunStateError(f"The conversation has gone on since run '{run_id}', so it can't be retried.")
    first = run.started
    has_time = first.limits.deadline_at is None or first.limits.deadline_at > agent.clock.now()
    request = check_request(
        _GO_ON,
        session_id=first.session_id,
        run_id=_retry_id(latest),
        limits=limits
        or (first.limits if has_time else first.limits.model_copy(update={"deadline_at": None})),
        metadata=first.metadata,
        model=model or first.model,
        external_tools=first.external_tools,
    )
    retry = Retry(run_id=latest, input=first.task, has_called=run.has_called)
    supplied = NextInput(_GO_ON, {"retry": retry, "output_type": first.output_type}, is_the_last)
    return await (enqueue_run if only_store else start_run)(agent, request, host, supplied=supplied)


def _retry_id(run_id: str) -> str:
    return f"run_{digest_of(f'retry {run_id}'.encode())[:24]}"
