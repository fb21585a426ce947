"""A person's way to an agent's MCP servers."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from iris_domain.errors import IrisInputError, IrisNotFoundError, nearest
from iris_domain.messages import ImageBlock, TextBlock
from iris_domain.tool_servers import McpPrompt, McpServerStatus
from iris_mcp.source import McpTools

if TYPE_CHECKING:
    from iris_mcp.link import ServerLink


class McpServers:
    """`runner.mcp`. It needs no model's key, and starts only the servers that it is asked about."""

    def __init__(self, tools: McpTools) -> None:
        self._tools = tools

    async def list(self) -> Sequence[McpServerStatus]:
        """Connects to each. One that fails has a `problem`."""
        return await asyncio.gather(*(link.status() for link in await self._tools.links()))

    async def login(
        self, server: str, *, open_url: Callable[[str], Awaitable[object]], scopes: Sequence[str] = ()
    ) -> None:
        """`open_url` is given an address on this machine for a browser, which has five minutes to come back.

        `scopes` are asked for in addition to those that the server suggests.
        """
        await (await self._link(server)).log_in(open_url, scopes)

    async def logout(self, server: str) -> bool:
        """Forget its tokens. Returns whether there were any."""
        return await (await self._link(server)).log_out()

    async def get_prompt(
        self, name: str, arguments: Mapping[str, str] | None = None
    ) -> Sequence[TextBlock | ImageBlock]:
        """As a run's input. `name` is one that `list` gives."""
        link, own_name, prompt = await self._prompt(name)
        given, known = arguments or {}, [argument.name for argument in prompt.arguments]
        if unknown := given.keys() - known:
            raise IrisInputError(
                f"{name} has no argument '{min(unknown)}'. It takes: {', '.join(known) or 'none'}."
            )
        if lacking := [one.name for one in prompt.arguments if one.required and one.name not in given]:
            raise IrisInputError(f"{name} needs: {', '.join(lacking)}.")
        written = await link.prompt(own_name, given)
        return [TextBlock(text=written.text), *(ImageBlock(data=image) for image in written.images)]

    async def find_prompt(self, name: str) -> McpPrompt:
        return (await self._prompt(name))[2]

    async def _prompt(self, name: str) -> "tuple[ServerLink, str, McpPrompt]":
        names = []
        for link in await self._tools.links():
            if name.startswith(f"mcp__{link.label}__"):
                for own_name, prompt in (await link.prompts()).items():
                    if prompt.name == name:
                        return link, own_name, prompt
                    names.append(prompt.name)
        hint = f" Did you mean '{match}'?" if (match := nearest(name, names)) else ""
        raise IrisNotFoundError(f"No MCP server has the prompt '{name}'.{hint}")

    async def _link(self, server: str) -> "ServerLink":
        links = {link.server.name: link for link in await self._tools.links()}
        if server not in links:
            known = ", ".join(links) or "none"
            raise IrisNotFoundError(f"There is no MCP server '{server}'. Those that are enabled: {known}.")
        return links[server]
