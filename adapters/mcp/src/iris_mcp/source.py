"""The `ToolSource` over a set of MCP servers."""

import asyncio
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from iris_domain.cleaning import NO_SECRETS, Cleaner
from iris_domain.config.mcp_file import McpServer
from iris_domain.errors import IrisConfigError, IrisRunStateError, IrisToolError
from iris_domain.ports.tools import Arguments
from iris_domain.tools import CallReview, ToolContext, ToolDefinition, ToolResult
from iris_mcp.failures import ServerUnavailable
from iris_mcp.naming import server_labels

if TYPE_CHECKING:
    from iris_mcp.catalog import OfferedTool
    from iris_mcp.link import ServerLink


class McpTools:
    def __init__(self, servers: Sequence[McpServer], *, cleaner: Cleaner = NO_SECRETS) -> None:
        self.warnings: Sequence[str] = ()
        self.lacks_a_server = False
        """Whether `aprepare` left out an optional one."""
        self._servers = tuple(s.model_copy(update={"secrets": s.secrets | cleaner.secrets}) for s in servers)
        self._links: list[ServerLink] = []
        self._tools: dict[str, tuple[ServerLink, OfferedTool]] = {}
        self._preparing = asyncio.Lock()
        self._prepared = self._closed = False

    def definitions(self) -> Sequence[ToolDefinition]:
        return tuple(tool.definition for _, tool in self._tools.values())

    async def aprepare(self) -> None:
        """If it is cancelled, the servers go on starting, for the next `aprepare` or for `aclose`."""
        async with self._preparing:
            if self._servers and not self._prepared:
                await self._connect()
                self._prepared = True

    async def aclose(self) -> None:
        self._closed = True
        await self._disconnect()

    async def review(self, name: str, arguments: Arguments, context: ToolContext) -> CallReview:
        self._checked(name, arguments)
        return CallReview()

    async def call(self, name: str, arguments: Arguments, context: ToolContext) -> ToolResult:
        link, tool = self._checked(name, arguments)
        return await link.call(tool.remote_name, arguments)

    def _checked(self, name: str, arguments: Arguments) -> "tuple[ServerLink, OfferedTool]":
        if name not in self._tools:
            raise IrisToolError(f"No MCP server offers {name}.")
        link, tool = self._tools[name]
        tool.check(arguments)
        return link, tool

    async def _connect(self) -> None:
        if obstacles := [found for server in self._servers if server.required for found in server.obstacles]:
            raise IrisConfigError(*obstacles)
        # The SDK takes a second to import, in which other runs must go on.
        await asyncio.to_thread(import_module, "iris_mcp.link")
        from iris_mcp.link import ServerLink

        self._require_open()
        labels = server_labels([server.name for server in self._servers])
        links = self._links = self._links or [ServerLink(one, labels[one.name]) for one in self._servers]
        outcomes = await asyncio.gather(*map(_tools_or_failure, links))
        self._require_open()
        failed = [(link, why) for link, why in zip(links, outcomes, strict=True) if isinstance(why, str)]
        if fatal := [
            f"The MCP server '{link.server.name}' {why}" for link, why in failed if link.server.required
        ]:
            await self._disconnect()
            raise IrisConfigError(*fatal)
        self.lacks_a_server = bool(failed)
        self.warnings = (
            *(f"The optional MCP server '{link.server.name}' is left out. It {why}" for link, why in failed),
            *(warning for link in links for warning in link.warnings),
        )
        for link, tools in zip(links, outcomes, strict=True):
            if not isinstance(tools, str):
                self._tools |= {tool.definition.name: (link, tool) for tool in tools}

    async def _disconnect(self) -> None:
        await asyncio.gather(*(link.aclose(for_good=self._closed) for link in self._links))

    def _require_open(self) -> None:
        if self._closed:
            raise IrisRunStateError("These MCP tools have been closed.")


async def _tools_or_failure(link: "ServerLink") -> "Sequence[OfferedTool] | str":
    try:
        return await link.tools()
    except ServerUnavailable as error:
        return str(error)
