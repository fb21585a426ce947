"""Copying memory by making each change again, in its order."""

from collections.abc import AsyncIterator, Sequence

from iris_domain.errors import IrisConfigError
from iris_domain.memory import MemoryItem
from iris_domain.ports.memory import MemoryStore
from iris_runtime.copying.reports import CopyTally, Skipped, SkipReason
from iris_runtime.features.memory.service import MemoryService
from iris_runtime.log import log_failure

_PAGE_ITEMS = 500


class MemoryCopy:
    def __init__(self, source: MemoryStore, target: MemoryService) -> None:
        self._source, self._memory, self._target = source, target, target.store
        self._seen, self._copied, self._diverged = set[str](), set[str](), set[str]()

    async def run(self) -> CopyTally:
        for namespace in await self._source.list_namespaces():
            # Read first, so that it is no newer than the items.
            overview, is_numbered_alike = await self._source.get_overview(namespace), True
            async for page in read_changes(self._source, namespace):
                is_numbered_alike &= await self._copy(page)
            if overview:
                # Beside items of the target's own it covers no known revision, so maintenance renews it.
                overview = overview if is_numbered_alike else overview.model_copy(update={"revision": 0})
                there = await self._target.get_overview(namespace)
                if there is None or there.revision < overview.revision:
                    await self._target.put_overview(overview)
            await self._renew_markdown(namespace)
        message = "The target has another history for it."
        return CopyTally(
            copied=len(self._copied - self._diverged),
            unchanged=len(self._seen - self._copied - self._diverged),
            skipped=tuple(
                Skipped(id=item_id, reason=SkipReason.DIVERGED, message=message)
                for item_id in sorted(self._diverged)
            ),
        )

    async def _copy(self, page: Sequence[MemoryItem]) -> bool:
        """Returns whether the target gives each of these changes the number that the source did."""
        batch, is_alike = dict[str, MemoryItem](), True
        for item in page:
            if item.item_id in batch:
                is_alike &= await self._write(batch)
            self._seen.add(item.item_id)
            history = await self._target.history(item.item_id)
            if len(history) >= item.revision:
                there = history[item.revision - 1]
                is_alike &= there == item
                if there.model_copy(update={"position": item.position, "changed": item.changed}) != item:
                    self._diverged.add(item.item_id)
            elif item.item_id not in self._diverged:
                batch[item.item_id] = item
        return await self._write(batch) and is_alike

    async def _write(self, batch: dict[str, MemoryItem]) -> bool:
        items = list(batch.values())
        self._copied.update(batch)
        batch.clear()
        return not items or list(await self._target.write(items)) == items

    async def _renew_markdown(self, namespace: str) -> None:
        try:
            async for page in read_changes(self._target, namespace):
                await self._memory.copy.renew_items(page)
            if overview := await self._target.get_overview(namespace):
                await self._memory.copy.renew_overview(overview)
        except IrisConfigError as error:
            log_failure("Memory is copied, but its Markdown is out of date", error, self._memory.cleaner)


async def read_changes(store: MemoryStore, namespace: str) -> AsyncIterator[Sequence[MemoryItem]]:
    after = 0
    while page := await store.list_changes(namespace, after=after, limit=_PAGE_ITEMS):
        yield page
        after = page[-1].changed
