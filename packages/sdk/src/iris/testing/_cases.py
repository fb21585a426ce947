"""Running test cases from Python, and under pytest."""

import asyncio
import os
from collections.abc import AsyncGenerator, Sequence
from typing import Unpack

from iris.harness import AgentRunner
from iris.harness._injection import Injected
from iris_domain.cases import Case
from iris_domain.reruns import CaseResult
from iris_runtime.reruns import requests


def run_cases(
    runner: AgentRunner,
    cases: Sequence[Case],
    *,
    offline: bool = False,
    judge: str | None = None,
    deps: object = None,
    max_cost_usd: float | None = None,
    concurrency: int = 4,
) -> AsyncGenerator[CaseResult, None]:
    """Yields each one's result, in their order. `judge` names another model for rubrics."""
    rules = requests.rules(max_cost_usd, judge, is_rerun=False, offline=offline, deps=deps)
    return requests.run_cases(runner.service, cases, rules, judge, concurrency)


def check_case(
    config: str | os.PathLike[str],
    case: Case,
    *,
    offline: bool = False,
    judge: str | None = None,
    deps: object = None,
    **injected: Unpack[Injected],
) -> CaseResult:
    """For a test that is not async. Its `AssertionError` says what was expected and what happened."""
    __tracebackhide__ = True

    async def run() -> list[CaseResult]:
        async with AgentRunner.from_config_path(config, **injected) as runner:
            return [one async for one in run_cases(runner, [case], offline=offline, judge=judge, deps=deps)]

    [result] = asyncio.run(run())
    if not result.passed:
        raise AssertionError("\n".join([f"{result.file} failed.", *map(str, result.failures)]))
    return result
