"""What came of doing a run again, or of a test case."""

from enum import StrEnum

from pydantic import JsonValue, computed_field

from iris_domain.model.reply import NO_USAGE, Usage
from iris_domain.runs import RunError, StopReason
from iris_domain.values import Frozen, compact_json


class CallFate(StrEnum):
    RAN = "ran"
    """It passed every guard. In a rerun it then got its recorded result."""
    REFUSED = "refused"
    """By a permission, a hook, a bound of its tool, or its schema."""
    REJECTED = "rejected"
    """By a person."""
    UNRECORDED = "unrecorded"
    """There was no result to give it."""
    NOT_REACHED = "not_reached"


class CallMade(Frozen):
    tool: str
    arguments: JsonValue
    """As the model wrote them. Text, if that was no JSON object."""
    subagent: str | None = None
    """The one that made it."""
    fate: CallFate = CallFate.NOT_REACHED
    asked_approval: bool = False
    refusal: str = ""

    def __str__(self) -> str:
        whose = f"[{self.subagent}] " if self.subagent else ""
        return f"{whose}{self.tool}({compact_json(self.arguments) if self.arguments else ''})"


class RunOutline(Frozen):
    """A run, with its subagents' calls and usage."""

    calls: tuple[CallMade, ...] = ()
    text: str = ""
    output: JsonValue = None
    stop_reason: StopReason | None = None
    """`None` if it was broken off."""
    error: RunError | None = None
    steps: int = 0
    usage: Usage = NO_USAGE


class CallDifference(Frozen):
    position: int
    """Among the rerun's calls, from 0."""
    before: CallMade | None
    after: CallMade | None
    """Either is `None` where that side made no more calls."""
    reason: str


class RerunVerdict(StrEnum):
    SAME = "same"
    DIVERGED = "diverged"
    FAILED = "failed"
    """It could not be brought to an end, as when the model is down."""
    SKIPPED = "skipped"
    """The money ran out."""


class RerunReport(Frozen):
    run_id: str
    input: str
    verdict: RerunVerdict
    difference: CallDifference | None = None
    before: RunOutline
    after: RunOutline

    @computed_field  # type: ignore[prop-decorator]
    @property
    def same(self) -> bool:
        return self.verdict is RerunVerdict.SAME


class CaseFailure(Frozen):
    key: str
    line: int | None
    expected: str
    happened: str

    def __str__(self) -> str:
        return f"{self.key} (line {self.line})\n  expected: {self.expected}\n  happened: {self.happened}"


class CaseResult(Frozen):
    name: str
    file: str
    failures: tuple[CaseFailure, ...]
    is_inconclusive: bool
    """It failed for want of a model or of money, which says nothing about the agent."""
    unchecked: tuple[str, ...]
    """The expectations that need a live model."""
    turns: tuple[RunOutline, ...]
    usage: Usage
    """With the judge's."""
    seconds: float

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        return not self.failures
