"""A client's messages and tools, in Iris's terms."""

from base64 import b64decode
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from itertools import takewhile
from typing import Any, TypeVar

from ag_ui import core as ui

from iris.exceptions import IrisInputError, IrisNotFoundError
from iris.harness import RunQueued, RunStarted
from iris.message import ImageBlock, TextBlock
from iris_hosting.dispatch import Dispatch

M = TypeVar("M", bound=ui.Message)

# How far back a message that began a run is looked for. Each look is a read of the store.
_MOST_LOOKED_UP = 50


def run_id_for(thread: str, message: ui.UserMessage) -> str:
    """So the store itself says whether a message has been taken."""
    return f"run_{sha256(ascii((thread, message.id)).encode()).hexdigest()[:24]}"


async def new_messages(served: Dispatch, given: ui.RunAgentInput) -> list[ui.UserMessage]:
    said = [message for message in given.messages if isinstance(message, ui.UserMessage)][-_MOST_LOOKED_UP:]
    for at in reversed(range(len(said))):
        with suppress(IrisNotFoundError):
            await served.runner.get_run(run_id_for(given.thread_id, said[at]))
            return await _not_from_elsewhere(served, given, said[at], said[at + 1 :])
    return _unanswered(given)


async def _not_from_elsewhere(
    served: Dispatch, given: ui.RunAgentInput, taken: ui.UserMessage, later: list[ui.UserMessage]
) -> list[ui.UserMessage]:
    """A client may also show what was said through another door, under ids of its own."""
    if not (answered := [message for message in later if message not in _unanswered(given)]):
        return later
    runs = await served.runner.list_runs(given.thread_id, limit=_MOST_LOOKED_UP)
    stored = set[str]()
    for run in takewhile(lambda run: run.run_id != run_id_for(given.thread_id, taken), runs):
        events = await served.runner.list_events(run.run_id, limit=1)
        stored |= {event.message.text for event in events if isinstance(event, RunStarted | RunQueued)}
    return [message for message in later if not (message in answered and _words(message) in stored)]


def _unanswered(given: ui.RunAgentInput) -> list[ui.UserMessage]:
    last = takewhile(lambda message: message.role not in ("assistant", "tool"), reversed(given.messages))
    return [message for message in last if isinstance(message, ui.UserMessage)][::-1]


def _words(message: ui.UserMessage) -> str:
    return "\n".join(part.text for part in _parts(message.content) if part.type == "text")


def as_input(messages: Sequence[ui.UserMessage], given: ui.RunAgentInput) -> list[TextBlock | ImageBlock]:
    blocks = [_block(part) for message in messages for part in _parts(message.content)]
    if given.context:
        lines = "\n".join(f"{entry.description}: {entry.value}" for entry in given.context)
        blocks.append(TextBlock(text=f"[What the application says of its state]\n{lines}"))
    return blocks


def without_attachments(message: M) -> M:
    if not isinstance(message, ui.UserMessage):
        return message
    return message.model_copy(update={"content": "\n".join(_texts(message.content))})


def as_history(messages: Sequence[ui.Message]) -> list[dict[str, Any]]:
    """In OpenAI's format. A client's system messages have no say."""
    history: list[dict[str, Any]] = []
    for message in messages:
        if isinstance(message, ui.UserMessage):
            history.append({"role": "user", "content": list(map(_as_chat_part, _parts(message.content)))})
        elif isinstance(message, ui.AssistantMessage):
            calls = [call.model_dump() for call in message.tool_calls or ()]
            history.append({"role": "assistant", "content": message.content, "tool_calls": calls})
        elif isinstance(message, ui.ToolMessage):
            history.append(
                {"role": "tool", "content": text_of(message), "tool_call_id": message.tool_call_id}
            )
    return history


def tools_of(given: ui.RunAgentInput) -> list[dict[str, Any]]:
    stated = (tool.model_dump(include={"name", "description", "parameters"}) for tool in given.tools or ())
    return [{key: value for key, value in tool.items() if value} for tool in stated]


def text_of(message: ui.ToolMessage) -> str:
    return "\n".join(filter(None, (*_texts(message.content), message.error)))


def _texts(content: str | Sequence[Any]) -> list[str]:
    return [part.text if part.type == "text" else f"[{part.type} left out]" for part in _parts(content)]


def _parts(content: str | Sequence[Any]) -> Sequence[Any]:
    return [ui.TextPart(text=content)] if isinstance(content, str) else content


def _block(part: Any) -> TextBlock | ImageBlock:
    if part.type == "text":
        return TextBlock(text=part.text)
    if part.type != "image" or part.source.type != "data":
        raise IrisInputError(
            f"A message may hold text, and images as data. This has {part.type} by {part.source.type}."
        )
    try:
        return ImageBlock(data=b64decode(part.source.value))
    except ValueError:
        raise IrisInputError("An image's data is not base64.") from None


def _as_chat_part(part: Any) -> dict[str, Any]:
    if part.type == "image" and part.source.type == "data":
        return {"type": "image_url", "image_url": f"data:;base64,{part.source.value}"}
    return {"type": "text", "text": part.text if part.type == "text" else f"[{part.type} left out]"}
