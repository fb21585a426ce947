"""A history from elsewhere, in OpenAI's chat format, as the beginning of a conversation."""

from base64 import b64decode
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, Field, JsonValue, TypeAdapter, ValidationError, field_validator

from iris_domain.errors import IrisInputError, IrisRunStateError
from iris_domain.journal.events import HistoryImported
from iris_domain.messages import (
    Content,
    ImageBlock,
    Message,
    TextBlock,
    ToolCall,
    ToolMessage,
    UserMessage,
    text_content,
)
from iris_domain.model.reply import ModelReply, ProposedCall
from iris_domain.values import compact_json, digest_of
from iris_runtime.agent import Agent
from iris_runtime.journal.opening import open_conversation
from iris_runtime.journal.reader import read_events
from iris_runtime.journal.writer import Publish
from iris_runtime.model.replies import to_message
from iris_runtime.runs.start import require_a_conversation
from iris_runtime.sessions.binding import binding
from iris_threads import call_user_code

MAX_MESSAGES, MAX_CHARS = 20_000, 64 * 1024 * 1024
_NO_RESULT = "No result was recorded. The call may or may not have run."


class _Address(BaseModel):
    url: str


class _Part(BaseModel):
    type: Literal["text", "refusal", "image_url"]
    text: str = ""
    refusal: str = ""
    image_url: _Address | str = ""


class _Function(BaseModel):
    name: str
    arguments: str | dict[str, JsonValue] = "{}"


class _Call(BaseModel):
    id: str = ""
    function: _Function


class _Given(BaseModel):
    """Other fields, such as `name` and `annotations`, are no part of what was said."""

    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: list[_Part] = []
    refusal: str | None = None
    tool_calls: list[_Call] | None = None
    tool_call_id: str | None = None
    function_call: None = None

    @field_validator("content", mode="before")
    @classmethod
    def _as_parts(cls, content: object) -> object:
        return [{"type": "text", "text": content or ""}] if isinstance(content, str | None) else content


_HISTORY = TypeAdapter(Annotated[list[_Given], Field(min_length=1, max_length=MAX_MESSAGES)])


async def import_messages(
    agent: Agent,
    session_id: str,
    messages: Sequence[Mapping[str, object]],
    owner: str | None,
    namespace: str | None,
    publish: Publish,
) -> HistoryImported:
    require_a_conversation(session_id)
    given = _validated(messages)
    if len(written := compact_json([one.model_dump() for one in given])) > MAX_CHARS:
        raise IrisInputError("A history may have up to 64 MiB, with its images.")
    history = await _history(agent, given)
    digest = digest_of(written.encode(errors="replace"))
    while True:
        conversation = await open_conversation(agent.store, session_id)
        bound = await binding(agent, session_id, conversation, owner, namespace)
        if conversation.end or conversation.queued:
            return await _earlier_import(agent, session_id, digest)
        event = HistoryImported(
            messages=tuple(history),
            system_messages_left_out=sum(one.role in ("system", "developer") for one in given),
            digest=digest,
            owner=bound["owner"],
            memory_namespace=bound["memory_namespace"],
        )
        blobs = {image.digest: image.data for message in history for image in message.images}
        writer = agent.writer(session_id, conversation.version)
        if isinstance(
            stored := await writer.write_beside(event, blobs, unless=lambda _: True), HistoryImported
        ):
            publish(stored)
            return stored


def _validated(messages: Sequence[Mapping[str, object]]) -> list[_Given]:
    try:
        return _HISTORY.validate_python(messages, from_attributes=True)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        place = ".".join(map(str, ("messages", *problem["loc"])))
        why = "write it as tool_calls" if place.endswith("function_call") else problem["msg"]
        raise IrisInputError(f"{place}: {why}. Nothing was imported.") from None


async def _earlier_import(agent: Agent, session_id: str, digest: str) -> HistoryImported:
    async for event in read_events(agent.store, session_id):
        if isinstance(event, HistoryImported) and event.digest == digest:
            return event
        if event.run_id:
            break
    raise IrisRunStateError(f"Conversation '{session_id}' has a history already. Import into a new one.")


async def _history(agent: Agent, given: list[_Given]) -> list[Message]:
    history, wire_ids = list[Message](), set[str]()
    open_calls: list[tuple[str, ToolCall]] = []
    for index, one in enumerate(given):
        if one.role in ("system", "developer"):
            continue
        content = await _content(agent, one, index)
        if one.role == "tool":
            if not (found := [entry for entry in open_calls if entry[0] == (one.tool_call_id or "")]):
                raise IrisInputError(
                    f"messages.{index}: the reply before it has no such call without a result."
                )
            open_calls.remove(found[0])
            history.append(_result(found[0][1], content or text_content("(no output)")))
            continue
        history += (_result(call, text_content(_NO_RESULT), is_error=True) for _, call in open_calls)
        open_calls = []
        if one.role == "user":
            history += [UserMessage(content=content)] if content else []
        elif content or one.tool_calls:
            if (said := UserMessage(content=content)).images:
                raise IrisInputError(f"messages.{index}: an assistant's message can't hold an image.")
            calls = tuple(map(_proposed, one.tool_calls or ()))
            history.append(
                reply := to_message(ModelReply(text=said.text, tool_calls=calls), wire_ids, agent.cleaner)
            )
            wire_ids.update(call.wire_id for call in reply.tool_calls)
            open_calls = [(call.id, made) for call, made in zip(calls, reply.tool_calls, strict=True)]
    history += (_result(call, text_content(_NO_RESULT), is_error=True) for _, call in open_calls)
    if not history:
        raise IrisInputError("There is nothing to import but system messages and empty ones.")
    return history


async def _content(agent: Agent, message: _Given, index: int) -> Content:
    blocks: list[TextBlock | ImageBlock] = []
    for part in (*message.content, _Part(type="refusal", refusal=message.refusal or "")):
        url = part.image_url.url if isinstance(part.image_url, _Address) else part.image_url
        if url.startswith("data:"):
            try:
                blocks.append(await call_user_code(agent.prepare_image, b64decode(url.partition(",")[2])))
            except (ValueError, IrisInputError) as error:
                raise IrisInputError(f"messages.{index}: its image can't be read. {error}") from None
        elif (text := f"[An image, not fetched: {url}]" if url else part.text or part.refusal).strip():
            blocks.append(TextBlock(text=agent.cleaner.text(text)))
    return tuple(blocks)


def _proposed(call: _Call) -> ProposedCall:
    given = call.function.arguments
    return ProposedCall(
        id=call.id,
        name=call.function.name,
        arguments=given if isinstance(given, str) else compact_json(given),
    )


def _result(call: ToolCall, content: Content, *, is_error: bool = False) -> ToolMessage:
    return ToolMessage(
        call_id=call.call_id, wire_id=call.wire_id, tool_name=call.name, content=content, is_error=is_error
    )
