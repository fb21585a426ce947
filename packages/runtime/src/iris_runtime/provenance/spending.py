"""What all the runs in a store have used, summed from their events."""

from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import datetime
from typing import Literal

from iris_domain.journal.codec import decode
from iris_domain.journal.events import (
    CompactionFailed,
    ContextCompacted,
    ModelFailed,
    ModelReplied,
    SubagentStarted,
    ToolFinished,
    kind_of,
)
from iris_domain.journal.maintenance import CycleFinished
from iris_domain.model.reply import NO_USAGE, Usage
from iris_domain.model.request import RequestHead
from iris_domain.ports.store import Store
from iris_domain.values import Frozen
from iris_runtime.journal.reader import read_records, read_session_ids
from iris_runtime.journal.writer import LOCKS_PREFIX

Grouping = Literal["day", "model", "conversation"]
_Spending = ModelReplied | ModelFailed | ContextCompacted | CompactionFailed | ToolFinished | CycleFinished
# What a subagent used is counted in its own journal, and so not where it returned.
_KINDS = {*map(kind_of, _Spending.__args__), kind_of(SubagentStarted)}


class UsageTotal(Frozen):
    key: str
    """A local date, a model, or a conversation with its subagents'."""
    usage: Usage = NO_USAGE
    known_cost_usd: float = 0
    """Of the part that has a price. `usage.cost_usd` is `None` unless all has."""


async def sum_usage(store: Store, by: Grouping, since: datetime | None) -> list[UsageTotal]:
    sums, parents, heads = defaultdict[str, list[Usage]](list), dict[str, str](), dict[str, str | None]()
    async for event in _events(store):
        if isinstance(event, SubagentStarted):
            parents[event.child_session_id] = event.session_id
        elif event.usage and event.usage != NO_USAGE and not (since and event.at < since):
            if by == "model":
                key = await _model_of(store, event, heads)
            else:
                key = event.session_id if by == "conversation" else f"{event.at.astimezone():%Y-%m-%d}"
            # The priced and the unpriced are kept apart.
            parts = sums[key] = sums[key] or [NO_USAGE, NO_USAGE]
            parts[event.usage.cost_usd is None] += event.usage
    for child in parents.keys() & sums.keys() if by == "conversation" else ():
        sums[parents[child]] += sums.pop(child)
    return [
        UsageTotal(
            key=key, usage=sum(parts, NO_USAGE), known_cost_usd=sum(part.cost_usd or 0 for part in parts)
        )
        for key, parts in sorted(sums.items())
    ]


def model_in(head: bytes) -> str | None:
    """For a step of the first release, whose event doesn't say."""
    with suppress(ValueError):
        read = RequestHead.model_validate_json(head)
        return f"{read.provider}/{read.model}"
    return None


async def _events(store: Store) -> AsyncIterator[_Spending | SubagentStarted]:
    async for session_id in read_session_ids(store):
        if not session_id.startswith(LOCKS_PREFIX):
            async for sequence, record in read_records(store, session_id):
                if record.kind in _KINDS and isinstance(
                    event := decode(record, session_id, sequence), _Spending | SubagentStarted
                ):
                    yield event


async def _model_of(store: Store, event: _Spending, heads: dict[str, str | None]) -> str:
    if isinstance(event, ToolFinished | CycleFinished):
        return "(deciders)" if isinstance(event, ToolFinished) else "(learning)"
    if isinstance(event, ContextCompacted | CompactionFailed):
        return event.model or "(summaries)"
    if not event.model and event.request.head not in heads:
        heads[event.request.head] = model_in(await store.get_blob(event.request.head) or b"")
    return event.model or heads[event.request.head] or "(unknown)"
