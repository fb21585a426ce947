"""Calling the hooks of each event, in their order."""

import asyncio
from collections.abc import Mapping
from typing import Any

from iris_domain.config.tools import HookEvent
from iris_domain.errors import IrisError, IrisToolError, describe_exception
from iris_domain.hooks import Hook, HookInput, ObservedResult
from iris_domain.journal.events import ToolFeedback
from iris_domain.messages import ToolCall
from iris_domain.runs import StopReason
from iris_domain.tools import ToolResult
from iris_runtime.agent import Agent
from iris_runtime.journal.run_journal import Journal
from iris_runtime.log import log_failure
from iris_runtime.tools.call_arguments import read_arguments
from iris_threads import call_user_code, raise_if_cancelled

MAX_ANSWER_CHARS = 8_000
_ANSWER_KEYS = {HookEvent.TOOL_BEFORE: "deny_reason", HookEvent.TOOL_AFTER: "feedback"}


def hooks_for(agent: Agent, event: HookEvent, tool_name: str = "") -> list[Hook]:
    return [hook for hook in agent.hooks if hook.event is event and hook.watches(tool_name)]


async def announce_start(agent: Agent, journal: Journal) -> None:
    for hook in hooks_for(agent, HookEvent.RUN_STARTED):
        await _fire(agent, hook, journal)


async def announce_finish(agent: Agent, journal: Journal) -> None:
    for hook in hooks_for(agent, HookEvent.RUN_FINISHED):
        ended = journal.run.result()
        result = ObservedResult(text=ended.text, is_error=ended.run.stop_reason is not StopReason.COMPLETED)
        await _fire(agent, hook, journal, result=result, stop_reason=ended.run.stop_reason, error=ended.error)


async def denial_by_hooks(agent: Agent, journal: Journal, call: ToolCall) -> ToolResult | None:
    """A hook that fails, or doesn't answer in time, denies."""
    for hook in hooks_for(agent, HookEvent.TOOL_BEFORE, call.name):
        answer = await _fire(agent, hook, journal, **_about(agent, journal, call))
        if isinstance(answer, BaseException):
            text = f"Not run: the hook '{hook.name}' failed: {describe_exception(answer)}"
            return ToolResult(text=text, is_error=True)
        if answer is not None:
            return ToolResult(text=f"Not run: the hook '{hook.name}' denied it. {answer}", is_error=True)
    return None


async def gather_feedback(agent: Agent, journal: Journal) -> None:
    """For the first committed result that `tool.after` has yet to see."""
    call, message = next(iter(journal.run.awaiting_hooks.values()))
    result, texts = ObservedResult(text=message.text, is_error=message.is_error), []
    for hook in hooks_for(agent, HookEvent.TOOL_AFTER, call.name):
        answer = await _fire(agent, hook, journal, result=result, **_about(agent, journal, call))
        if answer and isinstance(answer, str):
            texts.append(agent.cleaner.text(f"[Feedback from the hook '{hook.name}'] {answer}"))
    journal.stage(ToolFeedback(call_id=call.call_id, texts=tuple(texts)))


def _about(agent: Agent, journal: Journal, call: ToolCall) -> dict[str, Any]:
    try:
        schema = agent.toolbox.require(call.name, journal.conversation).definition.parameters
    except IrisToolError:
        # It has gone since it ran.
        schema = {}
    arguments = agent.cleaner.value(read_arguments(call.arguments, schema))
    return {"call_id": call.call_id, "tool_name": call.name, "arguments": arguments}


async def _fire(agent: Agent, hook: Hook, journal: Journal, **fields: Any) -> str | BaseException | None:
    run = journal.run
    given = HookInput(
        event=hook.event,
        agent_id=agent.config.name,
        session_id=run.started.session_id,
        run_id=run.run_id,
        workspace=agent.workspace,
        metadata=run.started.metadata,
        input=run.started.task,
        owner=run.started.owner,
        deps=journal.deps,
        is_rerun=agent.is_rerun,
        **fields,
    )
    limit = asyncio.timeout(None)
    task = asyncio.current_task()
    # `run.finished` also fires in a task that is already being cancelled.
    cancellations = task.cancelling() if task else 0
    try:
        async with agent.around_effects(journal), limit:
            # From now, since a feature may have taken a while.
            limit.reschedule(asyncio.get_running_loop().time() + hook.timeout_seconds)
            answer = await call_user_code(hook.handler, given)
        if limit.expired():
            raise TimeoutError
        return _read_answer(answer, _ANSWER_KEYS.get(hook.event), agent)
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if task and task.cancelling() > cancellations:
            raise_if_cancelled()
        failure = IrisError(f"no answer within {hook.timeout_seconds:g} s") if limit.expired() else error
        log_failure(f"The hook '{hook.name}' failed on {hook.event}", failure, agent.cleaner)
        return failure


def _read_answer(answer: object, key: str | None, agent: Agent) -> str | None:
    """Strict, so that a guard with a misspelt key doesn't let everything through."""
    if answer is None or key is None:
        return None
    if (
        not isinstance(answer, Mapping)
        or answer.keys() - {key}
        or not isinstance(answer.get(key), str | None)
    ):
        shown = agent.cleaner.text(repr(answer))[:200]
        raise IrisError(f'it may answer {{"{key}": "text"}} or nothing, not {shown}')
    return None if answer.get(key) is None else agent.cleaner.text(answer[key])[:MAX_ANSWER_CHARS]
