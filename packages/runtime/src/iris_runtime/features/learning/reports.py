"""What a cycle of maintenance did."""

from collections.abc import Sequence

from iris_domain.journal.base import Event
from iris_domain.journal.maintenance import (
    ChangeProposed,
    ChangeSettled,
    CycleFinished,
    MaterialObserved,
    OperationFailed,
)
from iris_domain.memory import MemoryItem
from iris_domain.model.reply import Usage
from iris_domain.revisions import Revision
from iris_domain.values import Frozen
from iris_runtime.features.learning.allowance import FAILURES_IN_A_ROW, TRIES, Allowance

_EDITED = "Something that it would have changed had been edited meanwhile, and was left alone."


class MaintenanceReport(Frozen):
    agent_id: str
    resource: str
    is_busy: bool
    """Someone else was at work on it."""
    runs: tuple[str, ...]
    """Those that it finished learning from."""
    items: tuple[MemoryItem, ...]
    revisions: tuple[Revision, ...]
    rejected: tuple[Revision, ...] = ()
    """Those that were not published, since they broke a test case."""
    problems: tuple[str, ...]
    usage: Usage
    set_aside: tuple[str, ...] = ()
    """The runs, observations and overviews that have failed too often to be tried again unasked."""
    has_more: bool = False
    """It reached `maintenance.max_requests`, and left the rest for another cycle."""


def report_of(
    agent_id: str,
    resource: str,
    events: Sequence[Event],
    allowance: Allowance | None,
    *,
    is_busy: bool,
    problem: str | None,
) -> MaintenanceReport:
    runs, items, revisions, problems = list[str](), list[MemoryItem](), list[Revision](), list[str]()
    proposal, usage, rejected = ChangeProposed(), Usage(), list[Revision]()
    failed = set[str]()
    for event in events:
        match event:
            case MaterialObserved():
                runs += (material.run_id for material in event.material if material.upto is None)
            case ChangeProposed():
                proposal = event
            case ChangeSettled(applied=True):
                runs += (material.run_id for material in proposal.material if material.upto is None)
                items += proposal.items
                revisions += (one for one in proposal.revisions if one.revision_id not in event.skipped)
                rejected += (broke := [one for one in proposal.revisions if one.is_rejected])
                problems += [_EDITED] if event.skipped and not broke else []
            case ChangeSettled():
                problems.append(_EDITED)
            case OperationFailed():
                problems.append(f"{event.operation}: {event.problem}")
                failed.update(event.subjects)
            case CycleFinished():
                usage = event.usage
    set_aside = allowance.set_aside if allowance else set()
    if newly := sorted(failed & set_aside):
        problems.append(
            f"Set aside after {TRIES} tries: {', '.join(newly[:5])}{', …' if newly[5:] else ''}. "
            "To try again, run `iris maintain --retry`."
        )
    if allowance and allowance.has_given_up:
        problems.append(f"{FAILURES_IN_A_ROW} answers in a row could not be used, so the rest waits.")
    return MaintenanceReport(
        agent_id=agent_id,
        resource=resource,
        is_busy=is_busy,
        runs=tuple(runs),
        items=tuple(items),
        revisions=tuple(revisions),
        rejected=tuple(rejected),
        problems=(*problems, *filter(None, [problem])),
        usage=usage,
        set_aside=tuple(sorted(set_aside)),
        has_more=bool(allowance and allowance.has_more),
    )
