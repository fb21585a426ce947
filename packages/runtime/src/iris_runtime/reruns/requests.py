"""What a host can ask for: reruns, and runs of test cases."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any, TypeVar

from iris_domain.cases import Case
from iris_domain.errors import IrisInputError
from iris_domain.reruns import CaseResult, RerunReport
from iris_domain.runs import AgentRunRequest, RunLimits
from iris_runtime.arguments import check_count, check_id, checked
from iris_runtime.reruns.batches import in_order
from iris_runtime.reruns.cases import require_usable, run_case
from iris_runtime.reruns.player import Budget, Rules
from iris_runtime.reruns.recording import require_finished
from iris_runtime.reruns.rerun import rerun
from iris_runtime.service import Service

T = TypeVar("T")


def rules(max_cost_usd: float | None, model: str | None, **given: Any) -> Rules:
    checked(AgentRunRequest, input="", model=model)
    return Rules(budget=Budget(checked(RunLimits, max_cost_usd=max_cost_usd).max_cost_usd), **given)


async def rerun_many(
    service: Service, run_ids: Iterable[str], rules: Rules, model: str | None, concurrency: int
) -> AsyncGenerator[RerunReport, None]:
    if isinstance(run_ids, str):
        raise IrisInputError("run_ids takes a list.")
    agent, run_ids = service.open_agent, [check_id("run_id", run_id) for run_id in run_ids]
    # So that a slip in the last id costs nothing.
    for run_id in run_ids:
        await require_finished(agent.store, run_id)
    await service.readiness.get_ready_to_rerun(offline=False)
    jobs = (partial(rerun, agent, run_id, model, rules) for run_id in run_ids)
    async with aclosing(_as_work_of(service, jobs, concurrency)) as reports:
        async for report in reports:
            yield report


async def run_cases(
    service: Service, cases: Sequence[Case], rules: Rules, judge: str | None, concurrency: int
) -> AsyncGenerator[CaseResult, None]:
    agent, offline = service.open_agent, rules.offline
    await service.readiness.get_ready_to_rerun(offline=offline)
    require_usable(agent, cases, offline=offline)
    jobs = (partial(run_case, agent, case, rules, judge) for case in cases)
    async with aclosing(_as_work_of(service, jobs, concurrency)) as results:
        async for result in results:
            yield result


def _as_work_of(
    service: Service, jobs: Iterable[Callable[[], Awaitable[T]]], concurrency: int
) -> AsyncGenerator[T, None]:
    """Closing the runner then ends them."""

    async def work(job: Callable[[], Awaitable[T]], _: object) -> T:
        return await job()

    check_count("concurrency", concurrency, 1)
    return in_order((partial(service.run, partial(work, job)) for job in jobs), concurrency)
