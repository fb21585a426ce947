"""Tools from MCP servers."""

from iris_mcp.control import McpServers
from iris_mcp.source import McpTools

__all__ = ["McpServers", "McpTools"]
