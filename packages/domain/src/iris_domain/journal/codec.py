"""Events to and from a store's records.

A record is rewritten only to erase text. To change an event's shape, add a step to `UPGRADES`: that raises
the version that is written, and old records are passed through it as they are read.
"""

import json
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

from iris_domain.errors import IrisStoreError
from iris_domain.journal.base import EVENT_TYPES
from iris_domain.journal.events import Event
from iris_domain.ports.store import Record
from iris_domain.values import json_bytes

Upgrade = Callable[[dict[str, Any]], dict[str, Any]]


def _fields_added(fields: dict[str, Any]) -> dict[str, Any]:
    """They have defaults. The new version tells an older Iris that the record is not damaged."""
    return fields


# For each kind, the steps from version 1 to 2, from 2 to 3, and so on.
UPGRADES: dict[str, tuple[Upgrade, ...]] = dict.fromkeys(
    (
        *("run.queued", "run.started", "history.copied", "interaction.requested", "interaction.resolved"),
        *("model.replied", "model.failed", "tool.finished", "subagent.returned", "cycle.finished"),
        *("context.trimmed", "context.compacted", "compaction.failed", "activation.started"),
        *("material.observed", "change.proposed"),
    ),
    (_fields_added,),
)

_KEPT_BY_THE_STORE = {"kind", "event_id", "session_id", "sequence"}


def encode(event: Event) -> Record:
    version = 1 + len(UPGRADES.get(event.kind, ()))
    data = json_bytes(event, exclude=_left_out(type(event), event.kind))
    return Record(id=event.event_id, kind=event.kind, version=version, data=data)


@cache
def _left_out(event: type[Event], kind: str) -> set[str]:
    """What a subclass adds to a stored event is kept in blobs."""
    return _KEPT_BY_THE_STORE | (event.model_fields.keys() - EVENT_TYPES[kind].model_fields.keys())


def decode(record: Record, session_id: str, sequence: int) -> Event:
    place = f"Record {sequence} of conversation '{session_id}'"
    upgrades = UPGRADES.get(record.kind, ())
    if record.kind not in EVENT_TYPES:
        # Most processes never read one of these, and so need not make their classes.
        import_module("iris_domain.journal.maintenance")
    event = EVENT_TYPES.get(record.kind)
    if event is None or record.version > 1 + len(upgrades):
        raise IrisStoreError(
            f"{place} ({record.kind}, version {record.version}) was written by a newer Iris. Upgrade Iris."
        )
    try:
        fields = json.loads(record.data)
        for upgrade in upgrades[record.version - 1 :]:
            fields = upgrade(fields)
        return event(**fields, event_id=record.id, session_id=session_id, sequence=sequence)
    except (ValueError, TypeError, KeyError) as error:
        raise IrisStoreError(
            f"{place} ({record.kind}) is damaged. Restore the store from a backup."
        ) from error
