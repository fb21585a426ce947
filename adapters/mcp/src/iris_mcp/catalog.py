"""A server's tools, as Iris offers them."""

import re
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import islice

from jsonschema.protocols import Validator
from mcp.types import Tool, ToolAnnotations
from referencing.exceptions import Unresolvable

from iris_domain.cleaning import Cleaner
from iris_domain.config.mcp_file import McpServer
from iris_domain.errors import IrisToolError, nearest
from iris_domain.ports.tools import Arguments
from iris_domain.tools import Capability, ToolDefinition
from iris_mcp.listing import Listing
from iris_mcp.naming import tool_names
from iris_mcp.requests import RESOURCE_TOOLS, ToolRequest, call_tool
from iris_mcp.schemas import argument_validator, offered_schema

_MAX_INSTRUCTION_CHARS = 8000


class OfferedTool:
    def __init__(self, name: str, tool: Tool, server: McpServer, request: ToolRequest | None) -> None:
        # Annotations are only the server's word.
        hints = (tool.annotations if server.trust_annotations else None) or ToolAnnotations()
        self.request: ToolRequest = request or partial(call_tool, tool.name)
        self._schema, self._secrets = tool.input_schema, server.secrets
        self.definition = ToolDefinition(
            name=name,
            description=tool.description or tool.title or tool.name,
            parameters=offered_schema(tool.input_schema),
            capabilities=(Capability.READ,) if hints.read_only_hint else (),
            approval=server.approval != "allow" and not hints.read_only_hint,
            idempotent=bool(hints.idempotent_hint),
            group=f"mcp:{server.name}",
            deferred=True,
        )

    def check(self, arguments: Arguments) -> None:
        try:
            errors = list(islice(self._validator.iter_errors(arguments), 10))
        except (Unresolvable, RecursionError, re.error):
            # The schema can't be applied here, so the server is left to judge.
            return
        if errors:
            clean = Cleaner(self._secrets).text
            problems = "; ".join(clean(f"at {error.json_path}, {error.message}")[:300] for error in errors)
            raise IrisToolError(f"Invalid arguments: {problems}. {self.definition.usage}")

    @cached_property
    def _validator(self) -> Validator:
        return argument_validator(self._schema, self.definition.parameters)


def offered_tools(server: McpServer, label: str, listing: Listing) -> list[OfferedTool]:
    tools = _by_name(listing)
    # Named before they are filtered, so that a filter renames nothing.
    names = tool_names(label, list(tools))
    return [
        OfferedTool(names[name], tool, server, request)
        for name, (tool, request) in tools.items()
        if server.offers(name)
    ]


def instructions_of(label: str, text: str) -> str:
    """Marked as the server's words, in an element that they can't close."""
    if not (text := text.strip()):
        return ""
    if len(text) > _MAX_INSTRUCTION_CHARS:
        text = f"{text[:_MAX_INSTRUCTION_CHARS]}\n[Cut from {len(text):,} characters.]"
    text = re.sub(r"<(?=\s*/?\s*mcp_server)", "&lt;", text, flags=re.IGNORECASE)
    return f'<mcp_server_instructions tools="mcp__{label}__*">\n{text}\n</mcp_server_instructions>'


def _by_name(listing: Listing) -> dict[str, tuple[Tool, ToolRequest | None]]:
    tools: dict[str, tuple[Tool, ToolRequest | None]] = {tool.name: (tool, None) for tool in listing.tools}
    for tool, request in RESOURCE_TOOLS if listing.has_resources else ():
        # A server that has a tool of this name has its own way.
        tools.setdefault(tool.name, (tool, request))
    return tools


def unknown_filter_names(server: McpServer, listing: Listing) -> Iterator[str]:
    """No error, since a file that other programs share may name a tool that the server has dropped."""
    names = list(_by_name(listing))
    for key, named in (("enabled_tools", server.enabled_tools), ("disabled_tools", server.disabled_tools)):
        for name in (name for name in named or () if name not in names):
            # People also write the name that the model is given.
            match = nearest(name.rpartition("__")[2], names)
            hint = f" Did you mean '{match}'?" if match else ""
            yield f"The MCP server '{server.name}' has no tool '{name}', which its {key} names.{hint}"
