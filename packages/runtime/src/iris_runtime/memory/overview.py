"""The overview, which enters a conversation at its first input and after each compaction."""

from collections.abc import Iterable, Sequence

from iris_domain.documents import SourceDocument
from iris_domain.journal.events import OverviewEntered
from iris_domain.memory import MemoryItem, readable_namespaces
from iris_runtime.agent import Agent
from iris_runtime.context.companions import Companion
from iris_runtime.context.prompt_set import PromptSet
from iris_runtime.context.tokens import estimate_text, fitting_chars
from iris_runtime.journal.writer import Journal
from iris_runtime.memory.shelf import Shelf
from iris_runtime.memory.tools import item_line
from iris_runtime.provenance.recording import stage_adoption

# No line is shorter, so this bounds how many items are worth reading.
_LINE_TOKENS = 8


def window_tokens(agent: Agent) -> int:
    return int(agent.config.compaction.input_budget_tokens * agent.config.memory.overview.system_budget_ratio)


def fitting_items(items: Iterable[MemoryItem], tokens: int) -> list[MemoryItem]:
    kept = []
    for item in items:
        if (size := estimate_text(item_line(item)) + 1) <= tokens:
            kept.append(item)
            tokens -= size
    return kept


class OverviewInView(Companion):
    name = "memory"

    def __init__(self, shelf: Shelf, prompts: PromptSet) -> None:
        self._shelf, self._prompts = shelf, prompts

    async def furnish_window(self, agent: Agent, journal: Journal) -> None:
        if not journal.conversation.is_overview_due:
            return
        readable = readable_namespaces(self._shelf.config, journal.run.started.memory_namespace)
        newest = {name: await self._shelf.store.latest(name, 1, changed_after=0) for name in readable}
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
            text = agent.cleaner.text(self._prompts.render("memory_window", overviews=texts)) if texts else ""
            journal.stage(OverviewEntered(namespaces=tuple(documents), text=text))

    async def erase(self, session_id: str) -> Sequence[str]:
        return await self._shelf.store.citing(session_id)

    async def _text(self, namespace: str, tokens: int) -> str:
        store, most = self._shelf.store, tokens // _LINE_TOKENS + 1
        if (overview := await store.get_overview(namespace)) and overview.text:
            since = await store.latest(namespace, most, changed_after=overview.revision)
            # It may still tell of what has since been corrected or forgotten.
            if len(since) < most and all(item.revision == 1 for item in since):
                added = "".join(f"\n{item_line(item)}" for item in fitting_items(since, tokens // 2))
                text = self._shelf.cleaner.text(overview.text)
                return text[: fitting_chars(text, tokens - estimate_text(added))] + added
        return "\n".join(map(item_line, fitting_items(await store.latest(namespace, most), tokens)))
