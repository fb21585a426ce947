"""What Iris asks of a server, each as a function of the SDK's client."""

from collections.abc import Awaitable, Callable, Mapping

from mcp import Client, MCPError, types

from iris_domain.ports.tools import Arguments
from iris_mcp.calls import Call
from iris_mcp.listing import list_templates

ToolRequest = Callable[[Arguments, Client, Call], Awaitable[types.CallToolResult]]


async def call_tool(name: str, arguments: Arguments, client: Client, call: Call) -> types.CallToolResult:
    try:
        return await client.call_tool(name, arguments, progress_callback=call.on_progress)
    except MCPError as error:
        # It did nothing, and wants the person to visit some pages first.
        if error.code != types.URL_ELICITATION_REQUIRED:
            raise
        for page in types.ElicitationRequiredErrorData.model_validate(error.data).elicitations:
            if (await call.ask(page)).action != "accept":
                raise
    return await client.call_tool(name, arguments, progress_callback=call.on_progress)


async def list_resources(arguments: Arguments, client: Client, call: Call) -> types.CallToolResult:
    cursor = str(arguments.get("cursor") or "") or None
    page = await client.list_resources(cursor=cursor)
    lines = [_line(one.uri, one) for one in page.resources]
    if cursor is None:
        lines += (_line(f"Template {one.uri_template}", one) for one in await list_templates(client))
    if page.next_cursor:
        lines.append(f"[There are more, with the cursor {page.next_cursor}]")
    return types.CallToolResult(content=[types.TextContent(text="\n".join(lines) or "It has none.")])


async def read_resource(arguments: Arguments, client: Client, call: Call) -> types.CallToolResult:
    read = await client.read_resource(str(arguments["uri"]))
    return types.CallToolResult(content=[types.EmbeddedResource(resource=one) for one in read.contents])


async def get_prompt(
    name: str, arguments: Mapping[str, str], client: Client, call: Call
) -> types.CallToolResult:
    """As one message of the user's, which says who speaks only if the prompt has two voices."""
    messages, content = (await client.get_prompt(name, dict(arguments))).messages, list[types.ContentBlock]()
    is_dialogue = any(message.role != "user" for message in messages)
    for message in messages:
        if is_dialogue:
            content.append(types.TextContent(text=f"[{message.role}]"))
        content.append(message.content)
    if not content:
        raise RuntimeError("that prompt is empty")
    return types.CallToolResult(content=content)


def _line(address: str, resource: types.Resource | types.ResourceTemplate) -> str:
    facts = (resource.title or resource.name, resource.mime_type, resource.description)
    return " ".join(f"{address} - {'; '.join(filter(None, facts))}".split())


_READS = types.ToolAnnotations(read_only_hint=True)
_LIST = types.Tool(
    name="list_resources",
    description="List the documents and data that this server has to read.",
    input_schema={"properties": {"cursor": {"type": "string", "description": "For the next page."}}},
    annotations=_READS,
)
_READ = types.Tool(
    name="read_resource",
    description="Read one of this server's resources, by a listed or linked URI or a filled-in template.",
    input_schema={"properties": {"uri": {"type": "string"}}, "required": ["uri"]},
    annotations=_READS,
)
RESOURCE_TOOLS: list[tuple[types.Tool, ToolRequest]] = [(_LIST, list_resources), (_READ, read_resource)]
"""Offered as if they were the server's, so that its approvals, filters and hooks hold for them."""
