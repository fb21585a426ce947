"""The endings that a run's limits, or a request to cancel it, call for."""

from datetime import datetime

from iris_domain.journal.events import CancelRequested
from iris_domain.journal.run_state import RunState
from iris_domain.runs import StopReason
from iris_runtime.runs.ending import Ending

# A run and its subagents together get this many times its own steps.
FAMILY_STEPS_FACTOR = 10


def stop_due(run: RunState, now: datetime) -> Ending | None:
    """Ends a run wherever it stands."""
    if run.cancellation:
        return cancelled(run.cancellation)
    if (deadline := run.started.limits.deadline_at) and now >= deadline:
        return Ending.because(
            StopReason.DEADLINE_EXCEEDED, f"The run's deadline, {deadline:%c %Z}, has passed."
        )
    # While an earlier call is at work, a later one's wait must not break into it.
    for asked in run.pending.values() if run.is_held_up else ():
        if asked.expires_at and now >= asked.expires_at:
            return Ending.because(
                StopReason.INTERACTION_EXPIRED, f"Nobody answered for {asked.tool_name} in time."
            )
    return None


def stop_due_at(run: RunState) -> datetime | None:
    """When a waiting run's time is up."""
    times = (run.started.limits.deadline_at, *(asked.expires_at for asked in run.pending.values()))
    return min(filter(None, times), default=None)


def cancelled(request: CancelRequested) -> Ending:
    by, why = (
        f" by {request.actor}" if request.actor else "",
        f": {request.reason.rstrip('.')}" if request.reason else "",
    )
    return Ending.because(StopReason.CANCELLED, f"The run was cancelled{by}{why}.")


def family_steps_left(run: RunState) -> int:
    taken = run.steps - run.steps_repeated + run.subagent_steps
    return run.started.limits.max_model_steps * FAMILY_STEPS_FACTOR - taken


def spent(run: RunState) -> Ending | None:
    """Stops the next request. A reply that was paid for is still acted on."""
    limits, tokens = run.started.limits, run.usage.total_tokens
    cost, most = run.usage.cost_usd, limits.max_cost_usd
    if run.steps - run.steps_repeated >= limits.max_model_steps and not run.overflow:
        message = f"The run has used all of its {limits.max_model_steps} model steps."
    elif run.subagent_steps and family_steps_left(run) <= 0:
        message = (
            "The run and its subagents have used all of their model steps, "
            f"which is {FAMILY_STEPS_FACTOR} times its own {limits.max_model_steps}."
        )
    elif limits.max_total_tokens and tokens >= limits.max_total_tokens:
        message = f"The run has used {tokens:,} tokens, and its limit is {limits.max_total_tokens:,}."
    elif most and cost is None and tokens:
        message = f"Some of the run's tokens have no known price, so it can't be held to ${most:g}."
    elif most and cost and cost >= most:
        message = f"The run has cost ${cost:.4g}, and its limit is ${most:g}."
    else:
        return None
    return Ending.because(StopReason.BUDGET_EXHAUSTED, message)
