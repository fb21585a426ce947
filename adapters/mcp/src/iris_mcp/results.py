"""A tool's result, in the text and images that a model can take."""

import base64
import json
from contextlib import suppress
from typing import Any

from mcp import types

from iris_domain.tools import ToolResult
from iris_domain.values import compact_json


def tool_result(result: types.CallToolResult) -> ToolResult:
    parts = [_part(block) for block in result.content]
    texts = [part for part in parts if isinstance(part, str) and part]
    images = tuple(part for part in parts if isinstance(part, bytes))
    if result.structured_content is not None and not _is_said(result.structured_content, result.content):
        encoded = set(filter(None, map(_encoded, result.content)))
        texts.append(compact_json(_without(result.structured_content, encoded)))
    if not texts and not images:
        texts.append(
            "The tool failed, and did not say why." if result.is_error else "The tool returned nothing."
        )
    return ToolResult(text="\n".join(texts), images=images, is_error=result.is_error)


def _is_said(structured: Any, blocks: list[types.ContentBlock]) -> bool:
    texts = [block.text for block in blocks if isinstance(block, types.TextContent)]
    if not texts:
        return False
    spelt = (json.dumps(structured, ensure_ascii=escaped) for escaped in (False, True))
    said = "".join("".join(texts).split())
    if isinstance(structured, dict | list) and any("".join(one.split()) in said for one in spelt):
        return True
    # The SDKs put a value that is no object under one key, and give each item of a list a block.
    wrapped = structured.values() if isinstance(structured, dict) and len(structured) == 1 else ()
    parsed = list(map(_parsed, texts))
    readings = ["\n".join(texts), texts, parsed, *parsed]
    return any(value in readings for value in (structured, *wrapped))


def _parsed(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text


def _encoded(block: types.ContentBlock) -> str | None:
    return getattr(block, "data", None) or getattr(getattr(block, "resource", None), "blob", None)


def _without(value: Any, encoded: set[str]) -> Any:
    """Some servers repeat an image's base64, which is of no use to a model as text."""
    if isinstance(value, dict):
        return {key: _without(item, encoded) for key, item in value.items()}
    if isinstance(value, list):
        return [_without(item, encoded) for item in value]
    return "(as above)" if isinstance(value, str) and value in encoded else value


def _part(block: types.ContentBlock) -> str | bytes:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ImageContent):
        return _binary(block.data, block.mime_type, "Image")
    if isinstance(block, types.AudioContent):
        return f"[Audio ({block.mime_type}) was left out.]"
    if isinstance(block, types.ResourceLink):
        return f"[Link to {block.uri}] {': '.join(filter(None, (block.name, block.description)))}"
    resource = block.resource
    if isinstance(resource, types.TextResourceContents):
        return f"[Resource {resource.uri}]\n{resource.text}"
    return _binary(resource.blob, resource.mime_type or "binary", f"Resource {resource.uri}")


def _binary(encoded: str, media_type: str, what: str) -> str | bytes:
    try:
        # Some servers send a data URL.
        data = base64.b64decode(encoded.rpartition(",")[2] + "==")
    except ValueError:
        return f"[{what} was left out: it is not valid base64.]"
    if media_type.startswith("text/") or media_type.endswith(("json", "xml")):
        return f"[{what}]\n{data.decode(errors='replace')}"
    if data and media_type.startswith("image/"):
        return data
    return f"[{what} ({media_type}, {len(data):,} bytes) was left out.]"
