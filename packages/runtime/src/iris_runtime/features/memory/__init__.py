"""Memory: its tools, and the overview that enters a conversation first and after each compaction."""

from collections.abc import Iterable, Iterator, Sequence

from iris_domain.config.agent import AgentConfig
from iris_domain.documents import SourceDocument
from iris_domain.errors import ConfigProblem, IrisConfigError
from iris_domain.journal.events import OverviewEntered
from iris_domain.memory import MemoryItem, readable_namespaces
from iris_domain.state_files import database_files
from iris_runtime.context.tokens import estimate_text, fitting_chars
from iris_runtime.features.base import Boundaries, Feature, Parts, Redact, Resolve
from iris_runtime.features.memory.erasing import erase_owner
from iris_runtime.features.memory.markdown_copy import MarkdownCopy
from iris_runtime.features.memory.service import MemoryService
from iris_runtime.features.memory.tools import item_line, memory_tools
from iris_runtime.features.memory.transfer import MemoryCopy
from iris_runtime.journal.run_journal import Journal
from iris_runtime.provenance.recording import stage_adoption
from iris_runtime.tools.deciding import TimedDecider

__all__ = ["MemoryCopy", "MemoryFeature", "MemoryService", "fitting_items", "item_line", "window_tokens"]

# No line is shorter, so this bounds how many items are worth reading.
_LINE_TOKENS = 8


def window_tokens(agent: Parts) -> int:
    return int(agent.config.compaction.input_budget_tokens * agent.config.memory.overview.system_budget_ratio)


def fitting_items(items: Iterable[MemoryItem], tokens: int) -> list[MemoryItem]:
    kept = []
    for item in items:
        if (size := estimate_text(item_line(item)) + 1) <= tokens:
            kept.append(item)
            tokens -= size
    return kept


def _service(parts: Parts, decider: TimedDecider | None) -> MemoryService:
    config, store = parts.config.memory, parts.memory_store()
    copy = MarkdownCopy(store, parts.memory_pages, parts.resolve(config.root))
    return MemoryService(config, store, copy, parts.clock, parts.cleaner, decider)


class MemoryFeature(Feature):
    name, if_off = "memory", "This agent has no memory. Set memory.enabled: true."

    def __init__(self, parts: Parts) -> None:
        super().__init__(parts)
        self.service = _service(parts, parts.recall_decider())
        self.tools = memory_tools(self.service, parts.config.tools.builtin_of("memory"))

    @staticmethod
    def boundaries(config: AgentConfig, resolve: Resolve) -> Boundaries:
        # The copy holds every namespace.
        return Boundaries(database_files(resolve(config.memory.path)), (resolve(config.memory.root),))

    def problems(self) -> Iterator[ConfigProblem]:
        if self.parts.workspace.is_relative_to(self.service.copy.root.resolve()):
            message = "is hidden from tools, so it must be a folder of its own"
            yield self.parts.config.source.keys.problem("memory.root", message)

    async def stage_context(self, journal: Journal) -> None:
        agent = self.parts
        if not journal.conversation.is_overview_due:
            return
        readable = readable_namespaces(self.service.config, journal.run.started.memory_namespace)
        newest = {name: await self.service.store.latest(name, 1, changed_after=0) for name in readable}
        revisions = {name: items[0].changed for name, items in newest.items() if items}
        documents, room = {}, window_tokens(agent)
        for done, (name, revision) in enumerate(revisions.items()):
            if text := agent.cleaner.text(await self._text(name, room // (len(revisions) - done))):
                place = f"memory:{name}"
                documents[name] = SourceDocument(
                    document_id=place,
                    kind="memory_overview",
                    original_path=place,
                    text=text,
                    revision=str(revision),
                )
                room -= estimate_text(text)
        if documents:
            stage_adoption(agent, journal, "memory_window", documents.values())
        if documents or journal.conversation.overview:
            texts = [document.text for document in documents.values()]
            text = agent.cleaner.text(agent.prompts.render("memory_window", overviews=texts)) if texts else ""
            journal.stage(OverviewEntered(namespaces=tuple(documents), text=text))

    async def erase(self, session_id: str) -> Sequence[str]:
        return await self.service.store.citing(session_id)

    @staticmethod
    async def erase_owner(parts: Parts, owner: str, redact: Redact) -> Sequence[str]:
        try:
            return await erase_owner(_service(parts, None), owner, redact)
        except IrisConfigError:
            # An agent with no memory need not have a store for one.
            if parts.config.memory.enabled:
                raise
            return ()

    async def _text(self, namespace: str, tokens: int) -> str:
        store, most = self.service.store, tokens // _LINE_TOKENS + 1
        if (overview := await store.get_overview(namespace)) and overview.text:
            since = await store.latest(namespace, most, changed_after=overview.revision)
            # It may still tell of what has since been corrected or forgotten.
            if len(since) < most and all(item.revision == 1 for item in since):
                added = "".join(f"\n{item_line(item)}" for item in fitting_items(since, tokens // 2))
                text = self.service.cleaner.text(overview.text)
                return text[: fitting_chars(text, tokens - estimate_text(added))] + added
        return "\n".join(map(item_line, fitting_items(await store.latest(namespace, most), tokens)))
