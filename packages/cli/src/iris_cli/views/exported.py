"""An exported conversation as Markdown."""

from collections.abc import Iterator, Sequence
from typing import Any

from iris_hosting.text import fenced


def as_markdown(messages: Sequence[dict[str, Any]]) -> str:
    return "\n\n".join(block for message in messages for block in _blocks(message))


def _blocks(message: dict[str, Any]) -> Iterator[str]:
    role, content = message["role"], message["content"] or []
    yield "### Result" if role == "tool" else f"## {role.capitalize()}"
    parts: list[Any] = [{"text": content}] if isinstance(content, str) else content
    for part in parts:
        if "image_url" in part:
            yield f"![An image]({part['image_url']['url']})"
        else:
            yield fenced(part["text"]) if role == "tool" else _quoted(part["text"])
    for call in message.get("tool_calls", ()):
        yield f"### Call of `{call['function']['name']}`"
        yield fenced(call["function"]["arguments"])


def _quoted(text: str) -> str:
    """So that no message can pass for another's heading, or leave a fence open."""
    return "\n".join(f"> {line}".rstrip() for line in text.splitlines())
