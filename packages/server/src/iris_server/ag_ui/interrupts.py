"""What a run waits for, as interrupts and as calls of the front end's tools, and the answers to them."""

from collections.abc import Sequence

from ag_ui import core as ui
from pydantic import BaseModel, ConfigDict, Field, JsonValue, StrictBool, ValidationError

from iris.exceptions import IrisInputError
from iris.harness import Answer, Approve, PendingInteraction, Reject, Response, ToolOutput
from iris_server.ag_ui.inputs import text_of


class _Approval(BaseModel):
    # An edit under another name must not be dropped, and the call then run as it was.
    model_config = ConfigDict(extra="forbid", title="Approval")

    approved: StrictBool
    reason: str = ""
    edited: dict[str, JsonValue] | None = Field(default=None, alias="editedArgs")


class _Answer(BaseModel):
    model_config = ConfigDict(extra="forbid", title="Answer")

    answer: str


def is_for_the_front_end(given: ui.RunAgentInput, asked: PendingInteraction) -> bool:
    is_offered = any(tool.name == asked.tool_name for tool in given.tools or ())
    return asked.kind == "external" and is_offered and not asked.subagent_run_id


def outcome_of(
    given: ui.RunAgentInput, pending: Sequence[PendingInteraction]
) -> ui.RunFinishedInterruptOutcome | ui.RunFinishedSuccessOutcome:
    if interrupts := [_interrupt(asked) for asked in pending if not is_for_the_front_end(given, asked)]:
        return ui.RunFinishedInterruptOutcome(interrupts=interrupts)
    return ui.RunFinishedSuccessOutcome(pending_tool_call_ids=[asked.call_id for asked in pending])


def responses_in(
    given: ui.RunAgentInput, pending: Sequence[PendingInteraction], actor: str
) -> dict[str, Response]:
    """An entry for what is no longer open is passed over. A client has no way to withdraw it."""
    entries = {entry.interrupt_id: entry for entry in given.resume or ()}
    outputs = {
        message.tool_call_id: message for message in given.messages if isinstance(message, ui.ToolMessage)
    }
    responses: dict[str, Response] = {}
    for asked in pending:
        try:
            if entry := entries.get(asked.interaction_id):
                responses[asked.interaction_id] = _response(asked, entry.payload, actor)
            elif (
                asked.kind == "external"
                and not asked.subagent_run_id
                and (output := outputs.get(asked.call_id))
            ):
                responses[asked.interaction_id] = ToolOutput(
                    text_of(output), bool(output.error), actor="the front end"
                )
        except ValidationError as error:
            wanted, problem = (
                '{"approved": true}' if asked.kind == "permission" else '{"answer": "…"}',
                error.errors()[0],
            )
            cause = f"{'.'.join(map(str, problem['loc'])) or 'payload'}: {problem['msg']}"
            raise IrisInputError(
                f"'{asked.interaction_id}' takes a payload such as {wanted}. {cause}."
            ) from None
    return responses


def _interrupt(asked: PendingInteraction) -> ui.Interrupt:
    is_approval = asked.kind == "permission"
    return ui.Interrupt(
        id=asked.interaction_id,
        reason="tool_call" if is_approval else "input_required",
        message=asked.prompt,
        tool_call_id=asked.call_id,
        response_schema=(_Approval if is_approval else _Answer).model_json_schema(),
        expires_at=asked.expires_at.isoformat() if asked.expires_at else None,
        metadata=asked.model_dump(
            mode="json", include={"kind", "tool_name", "arguments", "preview", "options"}
        ),
    )


def _response(asked: PendingInteraction, payload: object, actor: str) -> Response:
    if asked.kind == "permission":
        said = _Approval.model_validate(payload)
        return (
            Approve(arguments=said.edited, actor=actor) if said.approved else Reject(said.reason, actor=actor)
        )
    text = payload if isinstance(payload, str) else _Answer.model_validate(payload).answer
    return Answer(text, actor=actor) if asked.kind == "question" else ToolOutput(text, actor=actor)
