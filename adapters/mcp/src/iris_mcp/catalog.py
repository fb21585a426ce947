"""A server's tools, as Iris offers them."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

from jsonschema.protocols import Validator
from mcp.types import Tool, ToolAnnotations
from referencing.exceptions import Unresolvable

from iris_domain.cleaning import Cleaner
from iris_domain.config.mcp_file import McpServer
from iris_domain.errors import IrisToolError, nearest
from iris_domain.ports.tools import Arguments
from iris_domain.tools import Capability, ToolDefinition
from iris_mcp.naming import tool_names
from iris_mcp.schemas import argument_validator, offered_schema


class OfferedTool:
    def __init__(self, name: str, tool: Tool, server: McpServer) -> None:
        # Annotations are only the server's word.
        hints = (tool.annotations if server.trust_annotations else None) or ToolAnnotations()
        self.remote_name, self._schema = tool.name, tool.input_schema
        self._secrets = server.secrets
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


def offered_tools(server: McpServer, label: str, listed: Sequence[Tool]) -> list[OfferedTool]:
    tools = {tool.name: tool for tool in listed}
    # Named before they are filtered, so that a filter renames nothing.
    names = tool_names(label, list(tools))
    return [OfferedTool(names[name], tool, server) for name, tool in tools.items() if server.offers(name)]


def unknown_filter_names(server: McpServer, names: Sequence[str]) -> Iterator[str]:
    """No error, since a file that other programs share may name a tool that the server has dropped."""
    for key, named in (("enabled_tools", server.enabled_tools), ("disabled_tools", server.disabled_tools)):
        for name in (name for name in named or () if name not in names):
            # People also write the name that the model is given.
            match = nearest(name.rpartition("__")[2], names)
            hint = f" Did you mean '{match}'?" if match else ""
            yield f"The MCP server '{server.name}' has no tool '{name}', which its {key} names.{hint}"
