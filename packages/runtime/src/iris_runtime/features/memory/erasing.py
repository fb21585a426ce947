"""Erasing items, with their histories, their copies and all that they were made from.

The items go last, so that an erasure which is cut short can be done again.
"""

from iris_domain.errors import IrisNotFoundError
from iris_domain.memory import owner_digest
from iris_domain.ports.memory import ErasingMemoryStore
from iris_runtime.features.base import Redact
from iris_runtime.features.memory.service import MemoryService
from iris_runtime.features.memory.transfer import read_changes


async def erase_item(memory: MemoryService, item_id: str, redact: Redact) -> None:
    store = memory.erasing_store()
    try:
        item = (await memory.history(item_id, None))[-1]
    except IrisNotFoundError:
        await _finish_earlier_erasures(store)
        raise
    await redact({item.item_id}, set())
    await memory.erase(item.namespace, [item.item_id])


async def erase_owner(memory: MemoryService, owner: str, redact: Redact) -> list[str]:
    """The namespace of that name, unless it is shared, and the items of any other that cite their runs."""
    store, digest = memory.erasing_store(), owner_digest(owner)
    own = {owner} - {memory.config.write_namespace, *memory.config.read_namespaces}
    theirs = {
        namespace: {
            item.item_id
            async for page in read_changes(memory.store, namespace)
            for item in page
            if namespace in own or any(cited.owner_digest == digest for cited in item.citations)
        }
        for namespace in await memory.store.list_namespaces()
    }
    await redact(erased := set[str]().union(*theirs.values()), own)
    for namespace, item_ids in theirs.items():
        if namespace in own:
            await memory.copy.remove(namespace)
        if item_ids or namespace in own:
            await memory.erase(namespace, sorted(item_ids))
    if not erased:
        await _finish_earlier_erasures(store)
    return sorted(erased)


async def _finish_earlier_erasures(store: ErasingMemoryStore) -> None:
    """One that was cut short may have left text in the files. Any erasure clears that, even of nothing."""
    await store.erase("", ())
