"""A provider's reply, made fit for the history."""

import re
from collections.abc import Set

from iris_domain.cleaning import Cleaner
from iris_domain.messages import AssistantMessage, ToolCall, text_content
from iris_domain.model.reply import FinishReason, ModelReply
from iris_runtime.ids import new_id

_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")


def to_message(
    reply: ModelReply, used_wire_ids: Set[str], cleaner: Cleaner, bound_to: int | None = None
) -> AssistantMessage:
    state = reply.provider_state
    calls: list[ToolCall] = []
    for number, proposed in enumerate(reply.tool_calls, 1):
        call_id, wire_id = new_id("call"), cleaner.text(proposed.id)
        usable = wire_id and wire_id not in used_wire_ids and all(wire_id != c.wire_id for c in calls)
        calls.append(
            ToolCall(
                call_id=call_id,
                wire_id=wire_id if usable else call_id,
                name=_sendable_name(cleaner.text(proposed.name)),
                arguments=cleaner.text(proposed.arguments),
                # Some providers close the JSON of a cut call, so its validity proves nothing.
                truncated=number == len(reply.tool_calls) and reply.finish_reason is not FinishReason.STOP,
            )
        )
    return AssistantMessage(
        content=text_content(cleaner.text(reply.text)) if reply.text.strip() else (),
        tool_calls=tuple(calls),
        provider_state=state.model_copy(update={"bound_to": bound_to})
        if state and bound_to is not None
        else state,
    )


def _sendable_name(name: str) -> str:
    """Providers refuse a history with a malformed name in it. The prefix keeps it from naming a tool."""
    if 0 < len(name) <= 64 and not _NOT_IN_A_NAME.search(name):
        return name
    return f"invalid-name-{_NOT_IN_A_NAME.sub('_', name)}"[:64]
