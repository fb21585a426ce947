"""Erasing items, with their histories, their copies and all that they were made from."""

from collections.abc import Sequence

from iris_domain.errors import IrisNotFoundError
from iris_domain.memory import MemoryItem, readable_namespaces
from iris_runtime.features.base import RedactItems
from iris_runtime.features.memory.service import MemoryService
from iris_runtime.features.memory.transfer import read_changes


async def erase_item(memory: MemoryService, item_id: str, redact: RedactItems) -> None:
    store = memory.erasing_store()
    try:
        item = (await memory.history(item_id, None))[-1]
    except IrisNotFoundError:
        # An erasure that was cut short may have left text in the files.
        await store.erase("", ())
        raise
    await _erase(memory, [item], set(), redact)


async def erase_owner(
    memory: MemoryService, owner: str, session_ids: Sequence[str], redact: RedactItems
) -> list[str]:
    """The namespace of that name, and the items of any other that cite those conversations."""
    memory.erasing_store()
    store, own = memory.store, {owner} - {*readable_namespaces(memory.config, None)}
    cited = {item_id for session_id in session_ids for item_id in await store.citing(session_id)}
    items = {item.item_id: item for item_id in sorted(cited) for item in await store.history(item_id)}
    for namespace in (own := own & {*await store.list_namespaces()}):
        items |= {item.item_id: item async for page in read_changes(store, namespace) for item in page}
    await _erase(memory, list(items.values()), own, redact)
    return list(items)


async def _erase(
    memory: MemoryService, items: Sequence[MemoryItem], namespaces: set[str], redact: RedactItems
) -> None:
    # The items go last, so that an erasure which is cut short can be done again.
    if items:
        await redact({item.item_id for item in items})
    for namespace in namespaces | {item.namespace for item in items}:
        await memory.erase(namespace, [item.item_id for item in items if item.namespace == namespace])
