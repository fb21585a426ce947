"""What a waiting run asks, as a form for the person."""

import json

from mcp import types

from iris.harness import Answer, Approve, PendingInteraction, Reject, Response, ToolOutput
from iris_hosting.text import inert


def form_for(agent: str, asked: PendingInteraction) -> types.ElicitRequestFormParams:
    details = asked.preview or json.dumps(asked.arguments, ensure_ascii=False, indent=2)
    fields: dict[str, object]
    if asked.kind == "permission":
        # With no field to fill in, some clients accept a form without showing it.
        fields = {
            "approved": {"type": "boolean", "title": "Approve this call"},
            "reason": {"type": "string", "title": "If not, why"},
        }
    else:
        fields = {
            "answer": {"type": "string", "title": "Your answer" if asked.kind == "question" else "Its output"}
        }
    shown = "\n".join(f"- {option}" for option in asked.options) if asked.kind == "question" else details
    return types.ElicitRequestFormParams(
        message=inert(f"{agent}: {asked.prompt}\n\n{shown}".strip()),
        requested_schema={"type": "object", "properties": fields, "required": [next(iter(fields))]},
    )


def response_to(asked: PendingInteraction, reply: object, actor: str) -> Response | None:
    """`None` if the form was dismissed, or came back without a clear answer."""
    if not isinstance(reply, types.ElicitResult) or reply.action == "cancel":
        return None
    content = reply.content or {}
    if reply.action == "decline" or content.get("approved") is False:
        return Reject(str(content.get("reason") or ""), actor=actor)
    if asked.kind == "permission":
        return Approve(actor=actor) if content.get("approved") is True else None
    if not isinstance(text := content.get("answer"), str):
        return None
    return Answer(text, actor=actor) if asked.kind == "question" else ToolOutput(text, actor=actor)
