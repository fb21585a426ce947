"""A conversation's original messages, in OpenAI's chat format."""

from base64 import b64encode
from typing import Any

from iris_domain.errors import IrisNotFoundError
from iris_domain.messages import AssistantMessage, Message, TextBlock, ToolMessage
from iris_domain.ports.store import Store
from iris_runtime.journal.archive import read_messages
from iris_runtime.journal.reader import require_blob, with_images


async def export_messages(store: Store, session_id: str) -> list[dict[str, Any]]:
    exported = [
        await exported_message(store, message) async for _, message in read_messages(store, session_id)
    ]
    if not exported:
        raise IrisNotFoundError(f"There is no conversation '{session_id}'.")
    return exported


async def exported_message(store: Store, message: Message) -> dict[str, Any]:
    content = list((await with_images(store, message)).content)
    fields: dict[str, Any] = {}
    if isinstance(message, ToolMessage):
        fields["tool_call_id"] = message.wire_id
        if message.whole_result:
            content[0] = TextBlock(text=(await require_blob(store, message.whole_result.digest)).decode())
    elif isinstance(message, AssistantMessage) and message.tool_calls:
        fields["tool_calls"] = [
            {
                "id": call.wire_id,
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
            }
            for call in message.tool_calls
        ]
    parts = [
        {"type": "text", "text": block.text}
        if isinstance(block, TextBlock)
        else {
            "type": "image_url",
            "image_url": {"url": f"data:{block.media_type};base64,{b64encode(block.data).decode()}"},
        }
        for block in content
    ]
    text = "\n".join(block.text for block in content if isinstance(block, TextBlock))
    return {"role": message.role, "content": parts if message.images else text or None, **fields}
