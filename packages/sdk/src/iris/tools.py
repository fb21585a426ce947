"""What a tool's author needs."""

from typing import TYPE_CHECKING

from iris._lazy import lazy_exports
from iris_domain.tools import ArtifactFile, Capability, ToolContext, ToolDefinition, ToolResult, ToolSpec

if TYPE_CHECKING:
    from iris_functions import ToolRegistry, tool
    from iris_mcp import McpServers
else:
    __getattr__ = lazy_exports(
        __name__, {"McpServers": "iris_mcp", "ToolRegistry": "iris_functions", "tool": "iris_functions"}
    )

__all__ = [
    "ArtifactFile",
    "Capability",
    "McpServers",
    "ToolContext",
    "ToolDefinition",
    "ToolRegistry",
    "ToolResult",
    "ToolSpec",
    "tool",
]
