"""A maintenance journal's events, as they must be once something that they tell of has been erased."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass

from iris_domain.journal.base import Event
from iris_domain.journal.maintenance import (
    ChangeProposed,
    ChangeSettled,
    Material,
    MaterialObserved,
    OperationFailed,
)
from iris_domain.memory import Citation, MemoryItem

Redactable = MaterialObserved | ChangeProposed | ChangeSettled | OperationFailed


@dataclass(frozen=True)
class Erased:
    sessions: Set[str] = frozenset()
    runs: Set[str] = frozenset()
    items: Set[str] = frozenset()
    namespaces: Set[str] = frozenset()

    def is_cited(self, citations: Sequence[Citation]) -> bool:
        return any(one.session_id in self.sessions or one.run_id in self.runs for one in citations)

    def covers(self, item: MemoryItem) -> bool:
        return (
            item.item_id in self.items or item.namespace in self.namespaces or self.is_cited(item.citations)
        )


class Redaction:
    def __init__(self, events: Sequence[Event], erased: Erased) -> None:
        self._erased, self._observations = erased, set(_observations(events, erased))
        self.published: list[str] = []
        """The revisions that came of the erased runs. Their lines are kept, so that they can be undone."""
        self.changed: list[Event] = []
        settled: ChangeSettled | None = None
        for event in reversed(events):
            if (new := self._redacted(event, settled)) != event:
                self.changed.append(new)
            if isinstance(event, ChangeProposed | ChangeSettled):
                settled = event if isinstance(event, ChangeSettled) else None

    def _redacted(self, event: Event, settled: ChangeSettled | None) -> Event:
        match event:
            case MaterialObserved():
                kept = tuple(
                    one for one in event.observations if one.observation_id not in self._observations
                )
                return event.model_copy(update={"observations": kept, "material": self._kept(event.material)})
            case ChangeProposed():
                return self._proposal(event, settled)
            case OperationFailed() if any(map(self._is_erased, event.subjects)):
                subjects = tuple(one for one in event.subjects if not self._is_erased(one))
                return event.model_copy(update={"subjects": subjects, "problem": "(erased)"})
        return event

    def _proposal(self, event: ChangeProposed, settled: ChangeSettled | None) -> Event:
        erased, material, revisions = self._erased, self._kept(event.material), event.revisions
        if material != event.material:
            was_published = (
                one
                for one in revisions
                if settled and settled.applied and one.revision_id not in settled.skipped
            )
            revisions = tuple(one.model_copy(update={"reason": ""}) for one in was_published)
            self.published += (one.revision_id for one in revisions)
            # Or the other runs would count as learned from, with nothing to show for it.
            material = material if settled else ()
        items = tuple(item for item in event.items if not erased.covers(item))
        return event.model_copy(update={"material": material, "revisions": revisions, "items": items})

    def _kept(self, material: Sequence[Material]) -> tuple[Material, ...]:
        return tuple(one for one in material if one.run_id not in self._erased.runs)

    def _is_erased(self, subject: str) -> bool:
        return subject in self._erased.runs or subject in self._observations


def _observations(events: Sequence[Event], erased: Erased) -> Iterator[str]:
    """Those that cite an erased conversation, and those that an erased item was made from."""
    seen = {
        one.observation_id: one
        for event in events
        if isinstance(event, MaterialObserved)
        for one in event.observations
    }
    yield from (
        key
        for key, one in seen.items()
        if erased.is_cited(one.citations) or one.namespace in erased.namespaces
    )
    for proposal in (event for event in events if isinstance(event, ChangeProposed)):
        for item in (item for item in proposal.items if item.item_id in erased.items):
            yield from (
                key
                for key in proposal.observation_ids
                if key in seen and {*seen[key].citations} <= {*item.citations}
            )
