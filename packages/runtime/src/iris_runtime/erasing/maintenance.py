"""Taking what has been erased out of the journals of maintenance, whichever agent wrote them."""

from iris_domain.journal.codec import decode, encode
from iris_domain.journal.events import kind_of
from iris_domain.journal.maintenance import JOURNAL_PREFIXES
from iris_domain.journal.redaction import Erased, Redactable, Redaction
from iris_domain.ports.store import Store
from iris_runtime.agent import Agent
from iris_runtime.erasing.stores import SPARES_PREFIX, finish, finish_rewrite, replace_records
from iris_runtime.journal.reader import read_records, read_session_ids

_KINDS = set(map(kind_of, Redactable.__args__))


async def journal_versions(store: Store) -> dict[str, int]:
    names = [
        name.removeprefix(SPARES_PREFIX)
        for prefix in (*JOURNAL_PREFIXES, SPARES_PREFIX)
        async for name in read_session_ids(store, prefix)
    ]
    return {name: await store.get_version(name) for name in names}


async def redact_journals(agent: Agent, erased: Erased) -> list[str]:
    """Returns the published revisions that came of those runs. Call `stores.finish` after it."""
    published = []
    for journal in await journal_versions(agent.store):
        while True:
            await finish_rewrite(agent, journal)
            records = {at: one async for at, one in read_records(agent.store, journal) if one.kind in _KINDS}
            redaction = Redaction([decode(one, journal, at) for at, one in records.items()], erased)
            published += redaction.published
            changed = {new.sequence: (records[new.sequence], encode(new)) for new in redaction.changed}
            if not changed or await replace_records(agent, journal, changed):
                break
    return list(dict.fromkeys(published))


async def redact_items(agent: Agent, item_ids: set[str]) -> None:
    await redact_journals(agent, Erased(items=item_ids))
    await finish(agent.store)
