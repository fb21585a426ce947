"""Trying revisions on the agent's test cases before they are published."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from iris_domain.cases import Case
from iris_domain.errors import IrisConfigError, IrisModelError
from iris_domain.reruns import CaseResult
from iris_domain.revisions import Revision, Verdict
from iris_runtime.features.learning.cycle import Cycle, UnusableAnswer
from iris_runtime.features.learning.revising import EvolutionFiles
from iris_runtime.reruns.batches import in_order
from iris_runtime.reruns.cases import require_usable, run_case
from iris_runtime.reruns.player import Rules

_AT_ONCE = 4


async def with_verdict(
    cycle: Cycle, files: EvolutionFiles, cases: Sequence[Case], revisions: Sequence[Revision]
) -> tuple[Revision, ...]:
    """One answer's revisions stand or fall together. Only a case that fails is also tried without them."""
    texts = {Path(revision.path): files.text_after(revision) for revision in revisions}
    try:
        after = await _results(cycle, cases, texts)
    except IrisConfigError as error:
        raise UnusableAnswer(f"The cases can't be run with the revision. {error}") from None
    failing = [(case, result) for case, result in zip(cases, after, strict=True) if not result.passed]
    before = await _results(cycle, [case for case, _ in failing], {}) if failing else []
    verdict = Verdict(
        passed=tuple(result.name for result in after if result.passed),
        failed_before=tuple(result.name for result in before if not result.passed),
        broken={
            now.name: str(now.failures[0])
            for (_, now), old in zip(failing, before, strict=True)
            if old.passed
        },
    )
    return tuple(revision.model_copy(update={"verdict": verdict}) for revision in revisions)


async def _results(cycle: Cycle, cases: Sequence[Case], texts: Mapping[Path, str | None]) -> list[CaseResult]:
    async with cycle.agent.rebuilt(texts) as agent:
        require_usable(agent, cases, offline=False)
        jobs = (partial(run_case, agent, case, Rules(is_rerun=False)) for case in cases)
        results = [result async for result in in_order(jobs, _AT_ONCE)]
    for result in results:
        cycle.usage += result.usage
        cycle.allowance.spend(sum(turn.steps for turn in result.turns))
    # During an outage every case fails both ways, which would let anything through.
    for result in (result for result in results if result.is_inconclusive):
        raise IrisModelError(f"The case '{result.name}' could not be run: {result.failures[0].happened}")
    return results
