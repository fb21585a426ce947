"""All of an agent's tools, by name, and which of them a request offers."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from iris_domain.errors import IrisConfigError, IrisToolError, nearest
from iris_domain.journal.fold import Conversation
from iris_domain.ports.tool_servers import ToolServers
from iris_domain.ports.tools import ToolSource
from iris_domain.tools import ToolCatalog, ToolDefinition, ToolSpec
from iris_runtime.tools.discovery import REVEALED, Discovery
from iris_runtime.tools.external import ExternalTool


class Tool(NamedTuple):
    definition: ToolDefinition
    source: ToolSource


class Offer(NamedTuple):
    """All that a request's list of tools depends on."""

    edition: int
    revealed: str
    reads_back: bool


class Toolbox:
    """`readers` are offered once there is something to read back. Only `discovery` defers tools."""

    def __init__(
        self,
        sources: Iterable[ToolSource],
        readers: Iterable[ToolSource],
        discovery: Discovery | None,
        servers: ToolServers | None = None,
    ) -> None:
        self._sources, self._readers, self._discovery = list(sources), list(readers), discovery
        self.servers = servers
        """The one of `sources` whose tools may change."""
        self.on_change: Callable[[], None] = lambda: None
        self._edition = self._servers_edition = 0
        self.refresh()

    def refresh(self) -> None:
        """Ask the sources again, as some know their tools only once they are prepared."""
        own = _by_name(self._sources)
        definitions = [tool.definition for tool in own.values()]
        self._deferred = self._discovery.deferred(definitions) if self._discovery else {}
        search = [self._discovery.search_tool(self._deferred)] if self._discovery and self._deferred else []
        self._tools = _by_name([*self._sources, *search, *self._readers])
        self._always = [name for name in (*own, *_by_name(search)) if name not in self._deferred]
        self._edition += 1
        self._servers_edition = self.servers.edition if self.servers else 0
        self.catalog = ToolCatalog(self.definitions, self.servers.instructions if self.servers else "")

    def follow_servers(self) -> None:
        if self.servers and self.servers.edition != self._servers_edition:
            self.refresh()
            self.on_change()

    @property
    def definitions(self) -> tuple[ToolDefinition, ...]:
        return tuple(tool.definition for tool in self._tools.values())

    @property
    def has_readers(self) -> bool:
        return bool(self._readers)

    def offer_for(self, conversation: Conversation) -> Offer:
        return Offer(self._edition, conversation.notes.get(REVEALED, ""), conversation.can_read_back)

    def offered(self, offer: Offer) -> list[ToolDefinition]:
        readers = _by_name(self._readers) if offer.reads_back else {}
        revealed = [name for name in offer.revealed.split() if name in self._deferred]
        if self._discovery:
            # They were revealed under a budget that may since have been lowered.
            kept = self._discovery.fitting(self._deferred[name] for name in reversed(revealed))
            revealed = [name for name in revealed if name in kept]
        return [self._tools[name].definition for name in (*self._always, *readers, *revealed)]

    def external(self, of_the_run: Iterable[ToolSpec]) -> list[ToolSpec]:
        """None can take the place of one of the agent's own, which may have guards."""
        return [spec for spec in of_the_run if spec.name not in self._tools]

    def source_of(self, name: str) -> ToolSource | None:
        return tool.source if (tool := self._tools.get(name)) else None

    def require(self, name: str, conversation: Conversation) -> Tool:
        if tool := self._tools.get(name):
            return tool
        external = self.external(conversation.run.started.external_tools or () if conversation.run else ())
        for source in (ExternalTool(spec) for spec in external if spec.name == name):
            return Tool(source.definition, source)
        if not (names := [spec.name for spec in (*self.offered(self.offer_for(conversation)), *external)]):
            raise IrisToolError(f"There is no tool named '{name}', or any other. Answer without one.")
        hint = f" Did you mean '{match}'?" if (match := nearest(name, names)) else ""
        raise IrisToolError(f"There is no tool named '{name}'.{hint} The tools are: {', '.join(names)}.")


def _by_name(sources: Iterable[ToolSource]) -> Mapping[str, Tool]:
    tools: dict[str, Tool] = {}
    for source in sources:
        for definition in source.definitions():
            if definition.name in tools:
                raise IrisConfigError(
                    f"Two tools are named '{definition.name}'. Rename one with @tool(name=...)."
                )
            tools[definition.name] = Tool(definition, source)
    return tools
