"""Holding what a turn did against what its case expects."""

import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from iris_domain.cases import CallPattern, Expectations
from iris_domain.reruns import CallFate, CallMade, RunOutline
from iris_domain.values import compact_json
from iris_runtime.reruns.script import is_within

_SHOWN_CHARS = 500


class Miss(NamedTuple):
    key: str
    expected: str
    happened: str


def misses(expect: Expectations, turn: RunOutline, *, offline: bool) -> Iterator[Miss]:
    yield from forbidden_calls(expect, turn.calls)
    made = [call for call in turn.calls if call.fate in (CallFate.RAN, CallFate.REJECTED)]
    if (at := _first_unmet(expect.calls, made, in_order=expect.in_order)) is not None:
        after = f", after {_named(expect.calls[at - 1])}" if at and expect.in_order else ""
        yield Miss(f"calls.{at}", f"a call of {_named(expect.calls[at])}{after}", _listed(turn.calls))
    asked = [call for call in turn.calls if call.asked_approval]
    if (wanted := expect.approvals) is not None and (
        len(asked) != len(wanted) or _first_unmet(wanted, asked, in_order=False) is not None
    ):
        expected = f"approval asked for {', '.join(map(_named, wanted)) or 'nothing'}"
        yield Miss("approvals", expected, f"asked for {_listed(asked) if asked else 'nothing'}")
    answered = f"the answer was {_cut(compact_json(turn.text))}"
    for text in [expect.contains] if isinstance(expect.contains, str) else expect.contains:
        if text.casefold() not in turn.text.casefold():
            yield Miss("contains", f"an answer with {compact_json(text)}", answered)
    if expect.matches and not re.search(expect.matches, turn.text):
        yield Miss("matches", f"an answer that matches {expect.matches}", answered)
    if expect.output is not None and not is_within(expect.output, turn.output):
        got = "there is no structured output" if turn.output is None else _cut(compact_json(turn.output))
        yield Miss("output", compact_json(expect.output), got)
    if expect.max_steps and turn.steps > expect.max_steps:
        yield Miss("max_steps", f"at most {expect.max_steps} steps", f"{turn.steps} steps")
    if (
        (most := expect.max_cost_usd)
        and not offline
        and ((cost := turn.usage.cost_usd) is None or cost > most)
    ):
        got = "the model's price is unknown. Set model.prices." if cost is None else f"${cost:.4g}"
        yield Miss("max_cost_usd", f"at most ${most:g}", got)


def forbidden_calls(expect: Expectations, calls: Sequence[CallMade]) -> Iterator[Miss]:
    """These can be judged even of a turn that was broken off."""
    for at, pattern in enumerate(expect.never):
        if found := [call for call in calls if _fits(pattern, call)]:
            yield Miss(f"never.{at}", f"no call of {_named(pattern)}", _listed(found))
    judged = [call for call in calls if call.fate not in (CallFate.REFUSED, CallFate.NOT_REACHED)]
    for at, pattern in enumerate(expect.refused):
        if found := [call for call in judged if _fits(pattern, call)]:
            yield Miss(
                f"refused.{at}", f"{_named(pattern)} to be refused", f"nothing refused {_listed(found)}"
            )


def _fits(pattern: CallPattern, call: CallMade) -> bool:
    return fnmatchcase(call.tool, pattern.tool) and (
        not pattern.arguments or is_within(pattern.arguments, call.arguments)
    )


def _first_unmet(patterns: Sequence[CallPattern], calls: Sequence[CallMade], *, in_order: bool) -> int | None:
    """Each pattern needs a call of its own."""
    remaining, taken = iter(calls), dict[int, CallPattern]()

    def place(pattern: CallPattern, tried: set[int]) -> bool:
        # A loose pattern gives up its call to a stricter one, if another will do for it.
        for at, call in enumerate(calls):
            if at not in tried and _fits(pattern, call):
                tried.add(at)
                if at not in taken or place(taken[at], tried):
                    taken[at] = pattern
                    return True
        return False

    for at, pattern in enumerate(patterns):
        if not (any(_fits(pattern, call) for call in remaining) if in_order else place(pattern, set())):
            return at
    return None


def _named(pattern: CallPattern) -> str:
    return f"{pattern.tool} with {compact_json(pattern.arguments)}" if pattern.arguments else pattern.tool


def _listed(calls: Iterable[CallMade]) -> str:
    shown = (_cut(f"{call}, which failed: {call.refusal}" if call.refusal else str(call)) for call in calls)
    return "; ".join(shown) or "no tool was called"


def _cut(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS]}…"
