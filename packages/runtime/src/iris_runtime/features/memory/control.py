"""A person's way into an agent's memory."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from iris_domain.errors import IrisRunStateError
from iris_domain.memory import (
    DEFAULT_CATEGORY,
    Category,
    ItemText,
    MemoryItem,
    MemoryOrigin,
    readable_namespaces,
)
from iris_domain.runs import Identifier
from iris_domain.values import Frozen
from iris_runtime.agent import Agent
from iris_runtime.arguments import check_count, checked
from iris_runtime.erasing.maintenance import redact_memory
from iris_runtime.erasing.stores import finish
from iris_runtime.features.memory import MemoryFeature
from iris_runtime.features.memory.erasing import erase_item
from iris_runtime.ids import new_id


class _Given(Frozen):
    text: ItemText = "-"
    category: Category = DEFAULT_CATEGORY
    namespace: Identifier | None = None
    reason: str = ""


class Memory:
    """`runner.memory`. Without a `namespace`, it writes and reads where a run would."""

    def __init__(self, agent: Agent, prepare_decider: Callable[[], Awaitable[None]]) -> None:
        self._agent, self._memory = agent, agent.feature(MemoryFeature).service
        self._prepare_decider = prepare_decider

    async def add(
        self, text: str, *, category: str = DEFAULT_CATEGORY, namespace: str | None = None
    ) -> MemoryItem:
        """Maintenance never changes what a person wrote."""
        checked(_Given, text=text, category=category)
        fields = {"text": text, "category": category, "namespace": self._namespaces(namespace)[0]}
        return (
            await self._memory.apply(
                [self._memory.new_item(new_id("chg"), origin=MemoryOrigin.PERSON, **fields)]
            )
        )[0]

    async def update(self, item_id: str, text: str, *, reason: str = "") -> MemoryItem:
        checked(_Given, text=text, reason=reason)
        return await self._revise(item_id, text=text, reason=reason)

    async def forget(self, item_id: str, *, reason: str = "") -> MemoryItem:
        """No search or new overview shows it again. Its history keeps its text."""
        checked(_Given, reason=reason)
        return await self._revise(item_id, forgotten=True, reason=reason)

    async def erase(self, item_id: str) -> None:
        """For good, forgotten or not: with its history, its copies and its namespace's overview."""
        try:
            await erase_item(self._memory, item_id, partial(redact_memory, self._agent))
        finally:
            await finish(self._agent.store)

    async def history(self, item_id: str) -> Sequence[MemoryItem]:
        """Each revision, the current one last."""
        return await self._memory.history(item_id, None)

    async def list(self, *, namespace: str | None = None, limit: int = 100) -> Sequence[MemoryItem]:
        """The most recently changed first."""
        check_count("limit", limit, 1)
        items = [
            item
            for name in self._namespaces(namespace)
            for item in await self._memory.store.latest(name, limit)
        ]
        return sorted(items, key=lambda item: item.at, reverse=True)[:limit]

    async def search(
        self, query: str, *, required_terms: Sequence[str] = (), namespace: str | None = None, limit: int = 8
    ) -> Sequence[MemoryItem]:
        check_count("limit", limit, 1)
        if self._memory.decider:
            await self._prepare_decider()
        terms = [required_terms] if isinstance(required_terms, str) else required_terms
        return (await self._memory.search(query, self._namespaces(namespace), terms, limit))[0]

    def _namespaces(self, namespace: str | None) -> tuple[str, ...]:
        checked(_Given, namespace=namespace)
        return (namespace,) if namespace else readable_namespaces(self._memory.config, None)

    async def _revise(self, item_id: str, **fields: object) -> MemoryItem:
        if (item := (await self.history(item_id))[-1]).forgotten:
            raise IrisRunStateError(f"Memory item '{item_id}' has been forgotten.")
        revised = self._memory.revised(
            item, new_id("chg"), origin=MemoryOrigin.PERSON, citations=(), **fields
        )
        return (await self._memory.apply([revised]))[0]
