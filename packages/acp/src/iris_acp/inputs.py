"""What an editor sends, in Iris's terms."""

from base64 import b64decode
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from acp import schema

from iris.exceptions import IrisInputError
from iris.message import ImageBlock, TextBlock
from iris_hosting.text import fenced


def as_input(blocks: Sequence[Any], workspace: Path) -> list[TextBlock | ImageBlock]:
    return [_block(block, workspace) for block in blocks]


def as_mcp_servers(servers: Sequence[Any]) -> dict[str, dict[str, Any]]:
    """As an MCP file has them. One that doesn't start is left out, and holds nothing up."""
    entries: dict[str, dict[str, Any]] = {}
    for server in servers:
        if isinstance(server, schema.McpServerStdio):
            entries[server.name] = {"command": server.command, "args": server.args, "env": _pairs(server.env)}
        elif isinstance(server, schema.HttpMcpServer | schema.SseMcpServer):
            entries[server.name] = {"type": server.type, "url": server.url, "headers": _pairs(server.headers)}
        else:
            raise IrisInputError(f"The MCP server '{server.name}' must use stdio, HTTP or SSE.")
    return {name: entry | {"required": False} for name, entry in entries.items()}


def _pairs(named: Sequence[Any]) -> dict[str, str]:
    return {one.name: one.value for one in named}


def _block(block: Any, workspace: Path) -> TextBlock | ImageBlock:
    match block:
        case schema.TextContentBlock():
            return TextBlock(text=block.text)
        case schema.ImageContentBlock():
            return _image(block.data)
        case schema.ResourceContentBlock():
            return TextBlock(text=f"[The user points to {_place(block.uri, workspace)}]")
        case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as file):
            return TextBlock(text=f"[Attached: {_place(file.uri, workspace)}]\n{fenced(file.text)}")
        case schema.EmbeddedResourceContentBlock(resource=schema.BlobResourceContents() as file):
            if (file.mime_type or "").startswith("image/"):
                return _image(file.blob)
            return TextBlock(
                text=f"[Attached, but not shown, as it is no text: {_place(file.uri, workspace)}]"
            )
    raise IrisInputError("A prompt may hold text, images and files, but no audio.")


def _image(encoded: str) -> ImageBlock:
    try:
        return ImageBlock(data=b64decode(encoded))
    except ValueError:
        raise IrisInputError("An image's data is not base64.") from None


def _place(uri: str, workspace: Path) -> str:
    """As the file tools take it."""
    if not uri.startswith("file:"):
        return uri
    try:
        parts = urlsplit(uri)
    except ValueError:
        raise IrisInputError(f"{uri[:200]!r} is not a file's address.") from None
    path = Path(url2pathname(parts.path))
    named = path.relative_to(workspace) if path.is_relative_to(workspace) else path
    return f"{named.as_posix()} ({parts.fragment})" if parts.fragment else named.as_posix()
