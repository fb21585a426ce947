"""`iris rerun`'s report."""

import json
from collections import Counter
from dataclasses import dataclass, field

from rich.text import Text

from iris.harness import CallMade, RerunReport, RerunVerdict, RunOutline, Usage
from iris_cli.terminal import count, dollars, one_line
from iris_cli.views.layout import Cell, show, side_by_side, styled

_STYLES = {"same": "green", "diverged": "red", "failed": "red", "skipped": "yellow"}
_SHOWN_CHARS = 600


def show_report(place: str, report: RerunReport) -> None:
    verdict, before, after = report.verdict, report.before, report.after
    show(
        styled(f"{place} ", "dim"),
        styled(verdict, f"bold {_STYLES[verdict]}"),
        f"  {report.run_id}  ",
        one_line(report.input, 60),
    )
    if verdict is RerunVerdict.SKIPPED:
        return
    rows: list[list[Cell]] = []
    if difference := report.difference:
        show(difference.reason, indent=2)
        one, other = difference.before, difference.after
        rows.append([f"call {difference.position + 1}", _call(one, other, "red"), _call(other, one, "green")])
    rows += [
        ["answer", _answer(before), _answer(after)],
        ["used", *(spent(o.steps, o.usage) for o in (before, after))],
    ]
    side_by_side(rows, "before", "now")
    show("")


def spent(steps: int, usage: Usage) -> str:
    cost = "" if usage.cost_usd is None else f", {dollars(usage.cost_usd)}"
    return f"{count(steps, 'step')}, {count(usage.total_tokens, 'token')}{cost}"


def _call(call: CallMade | None, other: CallMade | None, style: str) -> Text:
    """What the other side lacks stands out."""
    if call is None:
        return styled("no more calls", "dim")
    shared = _lines(other) if other else []
    return Text("\n").join(styled(_cut(line), "" if line in shared else style) for line in _lines(call))


def _lines(call: CallMade) -> list[str]:
    given = call.arguments if isinstance(call.arguments, dict) else {"not JSON": call.arguments}
    name = f"[{call.subagent}] {call.tool}" if call.subagent else call.tool
    return [name, *(f"  {key}: {json.dumps(given[key], ensure_ascii=False)}" for key in sorted(given))]


def _answer(run: RunOutline) -> Cell:
    if run.error:
        return styled(run.error.message, "red")
    return _cut(run.text) or styled("none: it was stopped there", "dim")


def _cut(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS]}…"


@dataclass
class Summary:
    verdicts: Counter[str] = field(default_factory=Counter)
    steps: Counter[str] = field(default_factory=Counter)
    usage: dict[str, Usage] = field(default_factory=lambda: {"before": Usage(), "after": Usage()})

    def add(self, report: RerunReport) -> None:
        self.verdicts[report.verdict] += 1
        for side, run in (("before", report.before), ("after", report.after)):
            self.steps[side] += run.steps
            self.usage[side] += run.usage

    def as_json(self) -> dict[str, object]:
        sides = {
            side: {"steps": self.steps[side], "usage": used.model_dump()} for side, used in self.usage.items()
        }
        return {**{str(verdict): self.verdicts[verdict] for verdict in RerunVerdict}, **sides}

    def show(self) -> None:
        counted = ", ".join(f"{self.verdicts[one]:,} {one}" for one in RerunVerdict if self.verdicts[one])
        show(styled(f"{count(self.verdicts.total(), 'run')}: {counted}.", "bold"))
        show(
            "Before: {}. Now: {}.".format(
                *(spent(self.steps[side], used) for side, used in self.usage.items())
            )
        )
        if self.verdicts[RerunVerdict.SKIPPED]:
            show("The skipped ones were not finished, since --max-cost was reached.")
