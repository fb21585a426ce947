"""Deferred tools, and `tool_search`, which reveals them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Annotated, NamedTuple, Self

from pydantic import Field

from iris_domain.cleaning import Cleaner
from iris_domain.config.fields import Section, Text
from iris_domain.model.reply import Usage
from iris_domain.ports.decider import Candidate, Ranking
from iris_domain.ports.store import Store
from iris_domain.ports.tools import ToolSource
from iris_domain.tools import ToolContext, ToolDefinition, ToolResult
from iris_domain.words import WordIndex
from iris_runtime.context.tokens import estimate_tool
from iris_runtime.tools.builtin import BuiltinSource
from iris_runtime.tools.deciding import TimedDecider

# The note that holds the revealed tools' names, the oldest first.
REVEALED = "tools:revealed"
MATCHES_PER_QUERY = 5
# Without a bound, a long conversation could reveal more than any request can hold.
REVEALED_SHARE = 0.3
_GROUPS_NAMED = 20


class Discovery(NamedTuple):
    free_tokens: int
    """The budget, less what every request carries."""
    forced_tool: str | None
    """The one that `model.tool_choice` names must be in the request."""
    decider: TimedDecider | None
    cleaner: Cleaner

    def deferred(self, definitions: Iterable[ToolDefinition]) -> dict[str, ToolDefinition]:
        return {d.name: d for d in definitions if d.deferred and d.name != self.forced_tool}

    def fitting(self, tools: Iterable[ToolDefinition]) -> set[str]:
        """The names of those that there is room for, the first served first."""
        kept, room = set[str](), self.free_tokens * REVEALED_SHARE
        for tool in tools:
            if (tokens := estimate_tool(tool)) <= room:
                kept.add(tool.name)
                room -= tokens
        return kept

    def search_tool(self, deferred: Mapping[str, ToolDefinition]) -> ToolSource:
        return _ToolSearch(self, deferred)


class _Search(Section):
    """Find tools that are not listed yet. Those that match can be called from your next step on."""

    queries: list[Annotated[Text, Field(max_length=500)]] = Field(
        min_length=1, max_length=10, description="For each need, a few words or a tool's name."
    )


class _ToolSearch(BuiltinSource[_Search]):
    def __init__(self, discovery: Discovery, tools: Mapping[str, ToolDefinition]) -> None:
        groups = Counter(tool.group for tool in tools.values()).most_common(_GROUPS_NAMED)
        more = f"Their groups: {', '.join(f'{group} ({count})' for group, count in groups)}."
        # Not read-only, so that searches run in turn and each sees what the one before revealed.
        super().__init__("tool_search", _Search, more=more, idempotent=True, group="context")
        self._discovery, self._tools = discovery, tools

    def for_rerun(self, store: Store) -> Self:
        return self

    async def run(self, given: _Search, context: ToolContext) -> ToolResult:
        rankings = [await self._rank(query.strip()) for query in given.queries]
        # Each query's best match is served before any second best.
        ranks = ((rank, key) for ranking in rankings for rank, key in enumerate(ranking.keys))
        found = list(dict.fromkeys(key for _, key in sorted(ranks, key=lambda entry: entry[0])))
        earlier = [name for name in context.notes.get(REVEALED, "").split() if name in self._tools]
        kept = self._discovery.fitting(
            self._tools[name] for name in dict.fromkeys([*found, *reversed(earlier)])
        )
        revealed = dict.fromkeys(name for name in (*earlier, *found) if name in kept)
        lines = [
            f"{name}: {' '.join(self._description(name).split())[:200]}" for name in found if name in kept
        ]
        if left_out := [name for name in dict.fromkeys((*found, *earlier)) if name not in kept]:
            lines.append(f"There is no room to list these now: {', '.join(left_out)}.")
        usages = [ranking.usage for ranking in rankings if ranking.usage]
        return ToolResult(
            text="\n".join(lines) or "No tool matches. Try other words.",
            notes={REVEALED: " ".join(revealed)},
            usage=sum(usages, Usage()) if usages else None,
        )

    async def _rank(self, query: str) -> Ranking:
        if query in self._tools:
            return Ranking(keys=(query,))
        if decider := self._discovery.decider:
            return await decider.rank(query, self._candidates, MATCHES_PER_QUERY)
        return Ranking(keys=tuple(self._index.rank(query, MATCHES_PER_QUERY)))

    @cached_property
    def _candidates(self) -> list[Candidate]:
        return [
            Candidate(key=name, text=f"{name.replace('_', ' ')}: {self._description(name)}")
            for name in self._tools
        ]

    def _description(self, name: str) -> str:
        return self._discovery.cleaner.text(self._tools[name].description)

    @cached_property
    def _index(self) -> WordIndex:
        return WordIndex(
            {name: f"{name} {tool.group} {tool.description}" for name, tool in self._tools.items()}
        )
