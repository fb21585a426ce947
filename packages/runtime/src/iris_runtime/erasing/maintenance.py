"""Taking what has been erased out of the journals of maintenance, whichever agent wrote them."""

from collections.abc import AsyncIterator, Iterator, Mapping, Set

from iris_domain.errors import IrisStoreError
from iris_domain.journal.codec import decode, encode
from iris_domain.journal.events import Event, kind_of
from iris_domain.journal.maintenance import JOURNAL_PREFIXES, ChangeProposed, ChangeSettled, OperationFailed
from iris_domain.journal.redaction import Erased, Redactable, Redaction
from iris_domain.ports.store import Record, Store
from iris_runtime.agent import Agent
from iris_runtime.erasing.stores import SPARES_PREFIX, finish_rewrite, replace_records
from iris_runtime.journal.reader import read_records, read_session_ids

_KINDS = set(map(kind_of, Redactable.__args__))
_PROPOSED, _SETTLED, _FAILED = kind_of(ChangeProposed), kind_of(ChangeSettled), kind_of(OperationFailed)


async def journal_versions(store: Store) -> dict[str, int]:
    return {name: await store.get_version(name) for name in await _journals(store)}


async def _journals(store: Store) -> list[str]:
    names = [
        name.removeprefix(SPARES_PREFIX)
        for prefix in (*JOURNAL_PREFIXES, SPARES_PREFIX)
        async for name in read_session_ids(store, prefix)
    ]
    return list(dict.fromkeys(names))


async def redact_journals(agent: Agent, erased: Erased) -> list[str]:
    """Returns the published revisions that came of those runs. Call `stores.finish` after it."""
    published = []
    for journal in await _journals(agent.store):
        while True:
            await finish_rewrite(agent, journal)
            records = {at: one async for at, one in _concerned(agent.store, journal, erased)}
            redaction = Redaction(list(_decoded(journal, records, erased)), erased)
            published += redaction.published
            changed = {new.sequence: (records[new.sequence], encode(new)) for new in redaction.changed}
            if not changed or await replace_records(agent, journal, changed):
                break
    return published


async def redact_memory(agent: Agent, item_ids: Set[str], namespaces: Set[str]) -> None:
    if item_ids or namespaces:
        await redact_journals(agent, Erased(items=item_ids, namespaces=namespaces))


async def _concerned(store: Store, journal: str, erased: Erased) -> AsyncIterator[tuple[int, Record]]:
    """The records that a redaction may need. Telling them by their bytes spares decoding a year of others."""
    names = {*erased.sessions, *erased.runs, *erased.namespaces}
    # An item's observations don't name it, and some names are spelt another way in JSON.
    takes_all = bool(erased.items) or not all(name.isprintable() and not {*name} & {*'"\\'} for name in names)
    wanted, is_unsettled = {name.encode(errors="replace") for name in names}, False
    async for sequence, record in read_records(store, journal):
        if record.kind in _KINDS:
            is_named = takes_all or not wanted.isdisjoint(record.data.split(b'"'))
            is_change = record.kind in (_PROPOSED, _SETTLED)
            # A failure may name only an observation.
            if is_named or record.kind == _FAILED or (is_change and is_unsettled):
                yield sequence, record
            if is_change:
                is_unsettled = is_named and record.kind == _PROPOSED


def _decoded(journal: str, records: Mapping[int, Record], erased: Erased) -> Iterator[Event]:
    for sequence, record in records.items():
        try:
            yield decode(record, journal, sequence)
        except IrisStoreError:
            # One that can't be read stands in the way of only the erasures that it names.
            if any(
                name.encode() in record.data for name in (*erased.runs, *erased.items, *erased.namespaces)
            ):
                raise
