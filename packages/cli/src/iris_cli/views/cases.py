"""`iris test`'s report."""

from collections.abc import Sequence
from typing import NamedTuple

from iris.harness import Usage
from iris.testing import CaseFailure, CaseResult
from iris_cli.terminal import count
from iris_cli.views.layout import show, styled
from iris_cli.views.reruns import spent


class Repeats(NamedTuple):
    """One case's results."""

    results: list[CaseResult]
    needed_rate: float

    @property
    def passes(self) -> int:
        return sum(result.passed for result in self.results)

    @property
    def rate(self) -> float:
        return self.passes / len(self.results)

    @property
    def passed(self) -> bool:
        return self.rate >= self.needed_rate

    @property
    def failures(self) -> list[CaseFailure]:
        return list(dict.fromkeys(failure for result in self.results for failure in result.failures))

    def as_json(self) -> dict[str, object]:
        results = [result.model_dump(mode="json") for result in self.results]
        return {
            "name": self.results[0].name,
            "passed": self.passed,
            "pass_rate": self.rate,
            "results": results,
        }


def show_case(case: Repeats) -> None:
    first, times = case.results[0], len(case.results)
    rate = f"  {case.passes}/{times} ({case.rate:.0%})" if times > 1 else ""
    unchecked = f"  not checked offline: {', '.join(first.unchecked)}" if first.unchecked else ""
    mark = styled("pass", "green") if case.passed else styled("FAIL", "bold red")
    show(mark, f"  {first.name}{rate}", styled(unchecked, "dim"))
    for failure in case.failures:
        show(styled(f"{first.file}:{failure.line}: {failure.key}", "dim"), indent=2)
        show(failure.expected, label=styled("    expected:"), indent=14)
        show(failure.happened, label=styled("    happened:"), indent=14)


def show_summary(cases: Sequence[Repeats]) -> None:
    results, passed = (
        [result for case in cases for result in case.results],
        sum(case.passed for case in cases),
    )
    steps = sum(turn.steps for result in results for turn in result.turns)
    usage = sum((result.usage for result in results), Usage())
    used = f" {spent(steps, usage)}." if usage.total_tokens else ""
    show(styled(f"{count(len(cases), 'case')}: {passed} passed, {len(cases) - passed} failed.", "bold"), used)
