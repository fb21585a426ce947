"""One server, for as long as its tools are offered, through any number of connections."""

import asyncio
from collections.abc import Awaitable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from mcp import types
from mcp.client.oauth import OAuthError

from iris_domain.cleaning import Cleaner
from iris_domain.config.mcp_file import McpServer
from iris_domain.errors import IrisConfigError, IrisToolError
from iris_domain.ports.tool_servers import Caller
from iris_domain.ports.tools import Arguments
from iris_domain.tool_servers import McpPrompt, McpPromptArgument, McpServerStatus
from iris_domain.tools import ToolResult
from iris_mcp import requests
from iris_mcp.catalog import OfferedTool, instructions_of, offered_tools, unknown_filter_names
from iris_mcp.connection import Connection, Request
from iris_mcp.failures import CallFailed, CallNotRun, ServerUnavailable
from iris_mcp.listing import Listing, list_prompts
from iris_mcp.login import Login, LoginCommand, OpenUrl
from iris_mcp.naming import tool_names
from iris_mcp.quiet import unlogged
from iris_mcp.results import tool_result

T = TypeVar("T")


class ServerLink:
    def __init__(self, server: McpServer, label: str, cleaner: Cleaner, command: LoginCommand) -> None:
        self.server, self.label, self._cleaner = server, label, cleaner
        self._login = Login(server, server.oauth, cleaner, command) if server.oauth else None
        # The last is the current one. Any before it are closing.
        self._connections: list[Connection] = []
        self._closed = self._has_linked = False
        self._adopted: Listing | None = None
        self.tools: list[OfferedTool] = []
        self.instructions = ""
        self.warnings: tuple[str, ...] = ()

    @property
    def has_changed(self) -> bool:
        current = self._connections[-1] if self._connections else None
        return bool(
            current and current.listing and (current.is_stale or current.listing is not self._adopted)
        )

    async def connect(self) -> None:
        await self._connection()
        await self.adopt()

    async def adopt(self) -> None:
        """It starts no server. One that is down keeps its tools, and the next call to it tries again."""
        if not self.has_changed:
            return
        listing = await self._connections[-1].current_listing()
        offer = listing._replace(has_resources=listing.has_resources or self._has_linked)
        # Checking a hundred schemas takes long enough to stall other runs.
        self.tools = await asyncio.to_thread(offered_tools, self.server, self.label, offer)
        if self.server.instructions and self.tools:
            self.instructions = instructions_of(self.label, self._cleaner.text(listing.instructions))
        else:
            self.instructions = ""
        self.warnings = tuple(unknown_filter_names(self.server, offer))
        self._adopted = listing

    async def call(self, tool: OfferedTool, arguments: Arguments, caller: Caller | None) -> ToolResult:
        result = await self._request(partial(tool.request, arguments), caller)
        if not self._has_linked and any(isinstance(block, types.ResourceLink) for block in result.content):
            # A resource that a result links to need not be listed.
            self._has_linked, self._adopted = True, None
        return tool_result(result)

    async def prompts(self) -> dict[str, McpPrompt]:
        """By the server's own names."""
        listed = await self._request(lambda client, _: list_prompts(client))
        names = tool_names(self.label, [prompt.name for prompt in listed])
        return {prompt.name: self._cleaner.value(_described(names[prompt.name], prompt)) for prompt in listed}

    async def prompt(self, name: str, arguments: Mapping[str, str]) -> ToolResult:
        return tool_result(await self._request(partial(requests.get_prompt, name, arguments)))

    async def status(self) -> McpServerStatus:
        problem, tools, prompts, login = None, list[OfferedTool](), dict[str, McpPrompt](), None
        try:
            listing = await (await self._connection()).current_listing()
            tools = await asyncio.to_thread(offered_tools, self.server, self.label, listing)
            prompts = await self.prompts()
        except ServerUnavailable as error:
            problem = f"The MCP server '{self.server.name}' {error}"
        except IrisToolError as error:
            problem = str(error)
        with unlogged(), suppress(OAuthError):
            login = await self._login.state() if self._login and not self.server.obstacles else None
        return McpServerStatus(
            name=self.server.name,
            transport=self.server.transport,
            login=login,
            problem=problem and self._cleaner.text(problem),
            tools=tuple(tool.definition.name for tool in tools),
            prompts=tuple(prompts.values()),
        )

    async def log_in(self, open_url: OpenUrl, scopes: Sequence[str]) -> None:
        login = self._persons_login()
        # Its refusal says where to log in, and for what.
        with suppress(ServerUnavailable):
            await self._connection()
        await self._with_login(login.log_in(open_url, scopes))

    async def log_out(self) -> bool:
        return await self._with_login(self._persons_login().log_out())

    async def aclose(self, *, for_good: bool) -> None:
        self._closed |= for_good
        await asyncio.gather(*(connection.aclose() for connection in self._connections))

    def _persons_login(self) -> Login:
        if self.server.obstacles:
            raise IrisConfigError(*self.server.obstacles)
        if self._login and not self._login.is_unattended:
            return self._login
        if self.server.transport == "stdio":
            why = "it is a program on this machine"
        else:
            why = "it has client credentials" if self._login else "it has a key, or oauth is off"
        raise IrisConfigError(f"The MCP server '{self.server.name}' takes no login: {why}.")

    async def _with_login(self, step: Awaitable[T]) -> T:
        try:
            with unlogged():
                return await step
        except OAuthError as error:
            cause = self._cleaner.text(self._persons_login().explain(error)).rstrip(".")
            raise IrisConfigError(f"The MCP server '{self.server.name}' {cause}.") from None

    async def _request(self, request: Request[T], caller: Caller | None = None) -> T:
        try:
            try:
                return await (await self._connection()).request(request, caller)
            except CallNotRun:
                return await (await self._connection()).request(request, caller)
        except (ServerUnavailable, CallNotRun) as error:
            raise IrisToolError(
                f"The call was not run. The MCP server '{self.server.name}' {error}"
            ) from None
        except CallFailed as error:
            raise IrisToolError(f"The MCP server '{self.server.name}' {error}") from None

    async def _connection(self) -> Connection:
        if self._closed:
            raise ServerUnavailable("has been closed.")
        if self.server.obstacles:
            raise ServerUnavailable(f"can't be used: {'; '.join(map(str, self.server.obstacles))}")
        self._connections = [connection for connection in self._connections if not connection.closed]
        if not self._connections or not self._connections[-1].usable:
            for connection in self._connections:
                connection.retire()
            self._connections.append(Connection(self.server, self._login, self._cleaner))
        current = self._connections[-1]
        await current.opened()
        return current


def _described(name: str, prompt: types.Prompt) -> McpPrompt:
    arguments = (
        McpPromptArgument(name=one.name, description=one.description or "", required=bool(one.required))
        for one in prompt.arguments or ()
    )
    return McpPrompt(
        name=name, description=prompt.description or prompt.title or "", arguments=tuple(arguments)
    )
