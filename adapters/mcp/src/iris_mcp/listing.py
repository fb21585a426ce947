"""Reading what a server offers."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

import anyio
from mcp import Client, MCPError, types
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

Page = TypeVar("Page", bound=types.PaginatedResult)

CHANGES = ("notifications/tools/list_changed", "notifications/resources/list_changed")
_MAX_PAGES = 1000
_RESOURCES_SECONDS = 5.0
_RELISTEN_SECONDS = 5.0


class Listing(NamedTuple):
    tools: list[types.Tool]
    instructions: str
    has_resources: bool


async def read_listing(client: Client) -> Listing:
    try:
        tools = [tool for page in await _pages(client.list_tools) for tool in page.tools]
    except MCPError as error:
        # It offers only prompts or resources.
        if error.code != types.METHOD_NOT_FOUND or client.server_capabilities.tools is not None:
            raise
        tools = []
    return Listing(tools, client.instructions or "", await _has_resources(client))


async def listen_for_changes(client: Client, on_change: Callable[[], None]) -> None:
    """Never returns. Since 2026, a server sends its `CHANGES` only to a client that has asked for them."""
    offers = (client.server_capabilities.tools, client.server_capabilities.resources)
    tools, resources = (bool(offer and offer.list_changed) for offer in offers)
    while client.protocol_version in MODERN_PROTOCOL_VERSIONS and (tools or resources):
        with suppress(Exception):
            async with client.listen(tools_list_changed=tools, resources_list_changed=resources) as changes:
                # What changed before it listened is not sent.
                on_change()
                async for _ in changes:
                    on_change()
        await anyio.sleep(_RELISTEN_SECONDS)
    await anyio.sleep_forever()


async def list_prompts(client: Client) -> list[types.Prompt]:
    if client.server_capabilities.prompts is None:
        return []
    return [prompt for page in await _pages(client.list_prompts) for prompt in page.prompts]


async def list_templates(client: Client) -> list[types.ResourceTemplate]:
    try:
        return [
            one for page in await _pages(client.list_resource_templates) for one in page.resource_templates
        ]
    except MCPError as error:
        if error.code != types.METHOD_NOT_FOUND:
            raise
        return []


async def _has_resources(client: Client) -> bool:
    """Many servers declare resources and have none. Tools to read them would only cost tokens."""
    if client.server_capabilities.resources is None:
        return False
    # Its tools must work even if this doesn't.
    with anyio.move_on_after(_RESOURCES_SECONDS), suppress(MCPError, ValidationError):
        page = await client.list_resources()
        return bool(page.resources or page.next_cursor or await list_templates(client))
    return True


async def _pages(fetch: Callable[..., Awaitable[Page]]) -> list[Page]:
    pages, cursors = [await fetch()], set[str]()
    while (cursor := pages[-1].next_cursor) and cursor not in cursors and len(pages) < _MAX_PAGES:
        cursors.add(cursor)
        pages.append(await fetch(cursor=cursor))
    return pages
