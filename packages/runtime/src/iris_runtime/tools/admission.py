"""Whether a call runs now, waits for a person, or is answered without running."""

import logging
from datetime import timedelta
from typing import NamedTuple

from iris_domain.errors import IrisToolError, describe_exception
from iris_domain.interactions import (
    Answer,
    Approve,
    Grant,
    InteractionKind,
    PendingInteraction,
    Reject,
    ToolOutput,
)
from iris_domain.journal.run_state import OpenCall
from iris_domain.messages import ToolCall
from iris_domain.permissions import approval_reason, denial_reason
from iris_domain.ports.tools import Arguments
from iris_domain.tools import CallReview, ToolContext, ToolResult
from iris_runtime.agent import Agent, Task
from iris_runtime.ids import new_id
from iris_runtime.journal.run_journal import Journal
from iris_runtime.log import log_failure
from iris_runtime.subagents.tool import SubagentTool
from iris_runtime.tools.call_arguments import read_arguments
from iris_runtime.tools.toolbox import Tool


class Admitted(NamedTuple):
    call: ToolCall
    tool: Tool
    arguments: Arguments
    context: ToolContext
    task: Task | None = None
    """For a subagent."""

    @property
    def only_reads(self) -> bool:
        return self.task.child.only_reads if self.task else self.tool.definition.read_only


async def admit(
    agent: Agent, journal: Journal, open_call: OpenCall
) -> Admitted | PendingInteraction | ToolResult:
    call = open_call.call
    # A child's answer is only passed on.
    match None if open_call.child else open_call.response:
        case Answer(text=text):
            return ToolResult(text=text)
        case ToolOutput(text=text, is_error=is_error):
            return ToolResult(text=text, is_error=is_error)
        case Reject(reason=reason):
            return ToolResult(
                text=f"The user declined. {reason or 'Do not try it another way.'}", is_error=True
            )
    pending = None if open_call.child else next(iter(journal.run.pending_for(call.call_id)), None)
    # Someone may be at work on it already, so it is never taken back.
    if pending and pending.kind is not InteractionKind.PERMISSION:
        return pending
    decided = await _decide(agent, journal, open_call)
    return pending if pending and _asks_the_same(pending, decided) else decided


async def _decide(
    agent: Agent, journal: Journal, open_call: OpenCall
) -> Admitted | PendingInteraction | ToolResult:
    call, permissions = open_call.call, agent.config.permissions
    try:
        admitted = understand(agent, journal, call)
        definition = admitted.tool.definition
        if definition.needs_deps and journal.deps is None and not agent.is_rerun:
            raise IrisToolError("Not run: this tool needs deps, and the host gave this run none.")
        if denial := denial_reason(definition, permissions):
            raise IrisToolError(f"Not run: {denial}. Don't try another way; tell the user instead.")
        if isinstance(source := admitted.tool.source, SubagentTool):
            begun_as = open_call.child.selector if open_call.child else None
            return admitted._replace(task=source.task(admitted.arguments, begun_as))
        review = await source.review(call.name, admitted.arguments, admitted.context)
        if not isinstance(review, CallReview):
            raise IrisToolError(f"Not run: the tool's review gave {type(review).__name__}, not a CallReview.")
    except Exception as error:
        return error_result(agent, call, error)
    if (why := approval_reason(definition, permissions, review)) is None and not (
        review.question is not None or open_call.response or definition.external
    ):
        return admitted
    review, why = agent.cleaner.value((review, why))
    if review.question is not None:
        return _ask(agent, journal, admitted, InteractionKind.QUESTION, review.question, review)
    approval = open_call.asked if isinstance(open_call.response, Approve) else None
    is_about_a_place = definition.changes_things or review.approval_reason
    if approval and is_about_a_place and approval.workspace != _workspace(agent):
        why = f"it was approved in {approval.workspace}, but the workspace is now {_workspace(agent)}"
    elif (
        approval
        and open_call.is_asked_ahead
        and not open_call.is_edited
        and approval.preview != review.preview
    ):
        why = "the calls before it have changed what it would do"
    elif why is None or _is_approved(agent, approval, review, journal, call):
        if definition.external:
            return _ask(
                agent, journal, admitted, InteractionKind.EXTERNAL, f"{call.name} runs elsewhere.", review
            )
        return admitted
    if review.approval_reason and review.approval_reason not in why:
        why += f", and {review.approval_reason}"
    return _ask(
        agent, journal, admitted, InteractionKind.PERMISSION, f"{call.name} needs approval: {why}.", review
    )


def error_result(agent: Agent, call: ToolCall, error: BaseException) -> ToolResult:
    if isinstance(error, IrisToolError):
        return ToolResult(text=str(error), is_error=True)
    log_failure(f"Tool {call.name} raised", error, agent.cleaner, logging.INFO)
    return ToolResult(text=describe_exception(error), is_error=True)


def _asks_the_same(pending: PendingInteraction, decided: object) -> bool:
    own = {"interaction_id": pending.interaction_id, "expires_at": pending.expires_at}
    return isinstance(decided, PendingInteraction) and decided.model_copy(update=own) == pending


def understand(agent: Agent, journal: Journal, call: ToolCall) -> Admitted:
    if call.truncated:
        raise IrisToolError(
            "Not run: your reply was cut off by the output limit in the middle of this call. "
            "Call it again with shorter arguments, or do the work in several calls."
        )
    tool = agent.toolbox.require(call.name, journal.conversation)
    try:
        arguments = read_arguments(call.arguments, tool.definition.parameters)
    except ValueError as error:
        raise IrisToolError(
            f"The arguments must be one JSON object, but {call.arguments[:200]!r} is not: {error}. "
            f"{tool.definition.usage}"
        ) from None
    context = ToolContext(
        session_id=journal.session_id,
        run_id=journal.run_id,
        call_id=call.call_id,
        workspace=agent.workspace,
        metadata=journal.run.started.metadata,
        memory_namespace=journal.run.started.memory_namespace,
        notes=journal.conversation.notes,
        owner=journal.run.started.owner,
        deps=journal.deps,
        is_rerun=agent.is_rerun,
    )
    # JSON escapes can hide a surrogate or a secret from the cleaning of the raw text.
    return Admitted(call, tool, agent.cleaner.value(arguments), context)


def _is_approved(
    agent: Agent, approval: PendingInteraction | None, review: CallReview, journal: Journal, call: ToolCall
) -> bool:
    if review.approval_reason:
        # Only a person who was shown this reason has approved it.
        return approval is not None and review.approval_reason in approval.prompt
    needed = Grant(
        agent_id=agent.config.name, workspace=_workspace(agent), tool_name=call.name, subject=review.subject
    )
    return approval is not None or needed in journal.conversation.grants


def _workspace(agent: Agent) -> str:
    return agent.cleaner.text(str(agent.workspace))


def _ask(
    agent: Agent, journal: Journal, admitted: Admitted, kind: InteractionKind, prompt: str, review: CallReview
) -> PendingInteraction:
    seconds = journal.run.started.limits.interaction_timeout_seconds
    return PendingInteraction(
        interaction_id=new_id("int"),
        kind=kind,
        call_id=admitted.call.call_id,
        tool_name=admitted.call.name,
        arguments=admitted.arguments,
        prompt=prompt,
        preview=review.preview,
        options=review.options,
        subject=review.subject,
        can_be_granted=kind is InteractionKind.PERMISSION and not review.approval_reason,
        workspace=_workspace(agent),
        expires_at=agent.clock.now() + timedelta(seconds=seconds) if seconds else None,
    )
