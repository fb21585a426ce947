"""Changing and finding items, for tools, people and maintenance alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from iris_domain.cleaning import Cleaner
from iris_domain.config.features import MemoryConfig
from iris_domain.errors import IrisConfigError, IrisNotFoundError
from iris_domain.memory import MemoryItem
from iris_domain.model.reply import Usage
from iris_domain.ports.clock import Clock
from iris_domain.ports.decider import Candidate
from iris_domain.ports.memory import ErasingMemoryStore, MemoryStore
from iris_domain.values import digest_of
from iris_runtime.features.memory.markdown_copy import MarkdownCopy
from iris_runtime.log import log_failure
from iris_runtime.tools.deciding import TimedDecider

# What a decider is shown: so many that share a word with the query, and so many of the newest.
RECALL_MATCHES, RECALL_NEWEST = 100, 200


@dataclass(frozen=True)
class MemoryService:
    config: MemoryConfig
    store: MemoryStore
    copy: MarkdownCopy
    clock: Clock
    cleaner: Cleaner
    decider: TimedDecider | None

    def new_item(self, change_id: str, number: int = 0, /, **fields: Any) -> MemoryItem:
        item_id = f"mem_{digest_of(f'{change_id} {number}'.encode())[:16]}"
        return MemoryItem(
            item_id=item_id, change_id=change_id, at=self.clock.now(), **self.cleaner.value(fields)
        )

    def revised(self, item: MemoryItem, change_id: str, **fields: Any) -> MemoryItem:
        next_one = {"revision": item.revision + 1, "change_id": change_id, "at": self.clock.now()}
        return MemoryItem(**dict(item) | self.cleaner.value(fields) | next_one)

    async def history(self, item_id: str, namespaces: Sequence[str] | None) -> Sequence[MemoryItem]:
        """One in another namespace is as one that doesn't exist."""
        revisions = await self.store.history(self.cleaner.text(item_id))
        if not revisions or (namespaces is not None and revisions[-1].namespace not in namespaces):
            raise IrisNotFoundError(f"There is no memory item {self.cleaner.text(item_id)[:100]!r}.")
        return revisions

    async def apply(self, items: Sequence[MemoryItem]) -> Sequence[MemoryItem]:
        """One change. Applying it again only renews the copy."""
        if not items:
            return []
        if any(past.change_id == items[0].change_id for past in await self.store.history(items[0].item_id)):
            stored: Sequence[MemoryItem] = [(await self.store.history(item.item_id))[-1] for item in items]
        else:
            stored = await self.store.write(items)
        try:
            await self.copy.renew_items(stored)
        except IrisConfigError as error:
            log_failure("Memory is stored, but its Markdown copy is out of date", error, self.cleaner)
        return stored

    def erasing_store(self) -> ErasingMemoryStore:
        if not isinstance(store := self.store, ErasingMemoryStore):
            raise IrisConfigError(
                f"The memory store {type(store).__name__} can't erase. Give it erase(namespace, item_ids)."
            )
        return store

    async def erase(self, namespace: str, item_ids: Sequence[str]) -> None:
        """And the namespace's overview, which may tell of them."""
        await self.copy.erase(namespace, item_ids)
        await self.erasing_store().erase(namespace, item_ids)
        # A page may have been written again meanwhile.
        await self.copy.erase(namespace, item_ids)

    async def search(
        self, query: str, namespaces: Sequence[str], required_terms: Sequence[str], limit: int
    ) -> tuple[Sequence[MemoryItem], Usage | None]:
        if self.decider is None:
            return await self.store.search(query, namespaces, required_terms, limit), None
        found = list(await self.store.search(query, namespaces, required_terms, RECALL_MATCHES))
        for namespace in () if required_terms else namespaces:
            found += await self.store.latest(namespace, max(RECALL_NEWEST // len(namespaces), 1))
        by_id = {item.item_id: item for item in found}
        ranking = await self.decider.rank(
            query, [Candidate(key=key, text=i.text) for key, i in by_id.items()], limit
        )
        return [by_id[key] for key in ranking.keys], ranking.usage
