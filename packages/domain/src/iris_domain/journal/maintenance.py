"""The events of a maintenance journal, and what they add up to.

A change is committed here as a proposal, then applied where it belongs, and then settled. Applying can be
repeated, so a crash between any two of those neither skips nor repeats material.
"""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

from pydantic import AwareDatetime

from iris_domain.journal.base import Decision, Event
from iris_domain.memory import Citation, MemoryItem
from iris_domain.model.reply import Usage
from iris_domain.revisions import Revision
from iris_domain.runs import RESERVED_PREFIX
from iris_domain.values import Frozen

MEMORY, EVOLUTION = "memory", "evolution"
JOURNAL_PREFIXES = tuple(f"{RESERVED_PREFIX}{resource}:" for resource in (MEMORY, EVOLUTION))
OVERVIEW = "overview:"
"""Begins the subject of a failure to write one."""


class Material(Frozen):
    """How far into a finished run a piece of work got."""

    run_id: str
    created_at: AwareDatetime
    """An id can be used again once its run is deleted."""
    upto: int | None = None
    """The passages that are done. `None` for all of them."""


class Observation(Frozen):
    observation_id: str
    namespace: str
    text: str
    citations: tuple[Citation, ...]


class CycleStarted(Decision):
    """The lease's epoch is this `sequence`."""

    kind: Literal["cycle.started"] = "cycle.started"
    cycle_id: str
    resource: str
    configuration_snapshot_id: str


class MaterialObserved(Decision):
    kind: Literal["material.observed"] = "material.observed"
    material: tuple[Material, ...]
    observations: tuple[Observation, ...] = ()


class ChangeProposed(Decision):
    """What it uses up counts as done only once it is settled as applied."""

    kind: Literal["change.proposed"] = "change.proposed"
    material: tuple[Material, ...] = ()
    observation_ids: tuple[str, ...] = ()
    items: tuple[MemoryItem, ...] = ()
    revisions: tuple[Revision, ...] = ()


class ChangeSettled(Decision):
    kind: Literal["change.settled"] = "change.settled"
    applied: bool
    skipped: tuple[str, ...] = ()
    """The revisions whose files a person had changed meanwhile, and those that broke a test case."""


class OperationFailed(Decision):
    """Its material stays pending."""

    kind: Literal["operation.failed"] = "operation.failed"
    operation: str
    problem: str
    subjects: tuple[str, ...] = ()
    """The ids of its runs or observations, or of an overview."""


class CycleFinished(Decision):
    kind: Literal["cycle.finished"] = "cycle.finished"
    usage: Usage


class Failures(NamedTuple):
    """In a row."""

    times: int
    last_at: datetime


def _one_more(earlier: Failures | None, at: datetime) -> Failures:
    return Failures(earlier.times + 1 if earlier else 1, at)


@dataclass
class Ledger:
    version: int = 0
    progress: dict[str, Material] = field(default_factory=dict)
    troubled: dict[str, Failures] = field(default_factory=dict)
    """The subjects that were in a batch which failed, and have got no further since."""
    failures: Failures | None = None
    """Of any subject."""
    pending: dict[str, Observation] = field(default_factory=dict)
    namespaces: set[str] = field(default_factory=set)
    proposal: ChangeProposed | None = None
    revisions: list[Revision] = field(default_factory=list)
    """Those that were published, the oldest first."""
    rejected: list[Revision] = field(default_factory=list)

    def apply(self, event: Event) -> None:
        self.version = event.sequence
        match event:
            case MaterialObserved():
                self._advance(event.material)
                self.pending |= {seen.observation_id: seen for seen in event.observations}
                self.namespaces |= {seen.namespace for seen in event.observations}
            case ChangeProposed():
                self.proposal = event
            case ChangeSettled() if self.proposal:
                proposal, self.proposal = self.proposal, None
                if event.applied:
                    self._advance(proposal.material)
                    self.revisions += (r for r in proposal.revisions if r.revision_id not in event.skipped)
                    self.rejected += (r for r in proposal.revisions if r.is_rejected)
                    for used in proposal.observation_ids:
                        self.pending.pop(used, None)
                        self.troubled.pop(used, None)
            case OperationFailed():
                self.failures = _one_more(self.failures, event.at)
                self.troubled |= {one: _one_more(self.troubled.get(one), event.at) for one in event.subjects}

    def runs_behind(self, event: Event | None) -> set[str]:
        """Those whose words it may hold."""
        match event:
            case MaterialObserved():
                return {one.run_id for one in event.material}
            case ChangeProposed():
                cited = (one for item in event.items for one in item.citations)
                return {one.run_id for one in event.material} | {one.run_id for one in cited}
            case OperationFailed():
                return {
                    one for one in event.subjects if not (one in self.pending or one.startswith(OVERVIEW))
                }
        return set()

    def _advance(self, done: tuple[Material, ...]) -> None:
        self.failures = None
        for material in done:
            self.progress[material.run_id] = material
            self.troubled.pop(material.run_id, None)
