"""The bodies of calls that are claimed, inside their middleware."""

import asyncio
from contextlib import AsyncExitStack
from functools import partial

from iris_domain.errors import IrisError, IrisStoreError
from iris_domain.hooks import ToolInvocation
from iris_domain.interactions import PendingInteraction
from iris_domain.tools import ToolResult
from iris_runtime.agent import Agent, keeps_to_itself
from iris_runtime.hooks.middleware import Body, through_middleware
from iris_runtime.journal.run_journal import Journal
from iris_runtime.runs.ending import Ending, Suspension
from iris_runtime.runs.host import Host
from iris_runtime.tools.admission import Admitted, error_result
from iris_runtime.tools.builtin import ShowsOutput
from iris_runtime.tools.servers import ServerCall
from iris_threads import in_own_task, raise_if_cancelled

Outcome = ToolResult | list[PendingInteraction] | Ending | IrisError | None


async def invoke_all(agent: Agent, journal: Journal, host: Host, batch: list[Admitted]) -> list[Outcome]:
    children = sum(admitted.task is not None for admitted in batch)

    def body(admitted: Admitted) -> Body:
        if admitted.task is None:
            return partial(_call_tool, agent, journal, host, admitted)
        return partial(agent.delegations.enter, journal, host, admitted.call.call_id, admitted.task, children)

    if len(batch) == 1:
        return [await _invoke(agent, journal, batch[0], body(batch[0]))]
    # Each is waited for, so that none is still writing when the run ends.
    outcomes = await asyncio.gather(
        *(_invoke(agent, journal, one, body(one)) for one in batch), return_exceptions=True
    )
    return [_returned(outcome) for outcome in outcomes]


def _returned(outcome: Outcome | BaseException) -> Outcome:
    if isinstance(outcome, BaseException) and not isinstance(outcome, IrisError):
        raise outcome
    return outcome


async def _invoke(agent: Agent, journal: Journal, admitted: Admitted, body: Body) -> Outcome:
    with agent.tracer.tool(admitted.call) as span:
        outcome = await _watched(agent, journal, admitted, body)
        if span and isinstance(outcome, ToolResult):
            span.describe_result(outcome)
        return outcome


async def _watched(agent: Agent, journal: Journal, admitted: Admitted, body: Body) -> Outcome:
    tool = admitted.tool.definition
    # A subagent's calls are watched one by one, in its own run.
    if not agent.features or admitted.task or tool.read_only or keeps_to_itself(tool):
        return await _wrapped(agent, admitted, body)
    async with AsyncExitStack() as stack:
        try:
            await stack.enter_async_context(agent.around_effects(journal))
        except IrisStoreError as error:
            return ToolResult(text=f"Not run: {error} Tell the user.", is_error=True)
        return await _wrapped(agent, admitted, body)


async def _wrapped(agent: Agent, admitted: Admitted, body: Body) -> Outcome:
    try:
        if not agent.middleware:
            return await body()
        call = ToolInvocation(
            name=admitted.call.name,
            arguments=admitted.arguments,
            definition=admitted.tool.definition,
            context=admitted.context,
        )
        return await through_middleware(agent.middleware, call, body)
    except* Suspension as group:
        # Middleware may have run `call_next` in a task group.
        suspension: BaseException = group
        while isinstance(suspension, BaseExceptionGroup):
            suspension = suspension.exceptions[0]
    assert isinstance(suspension, Suspension)
    return suspension.cause


async def _call_tool(agent: Agent, journal: Journal, host: Host, admitted: Admitted) -> ToolResult:
    call, seconds = admitted.call, admitted.tool.definition.timeout_seconds
    limit = asyncio.timeout(seconds)
    try:
        async with limit:
            if (servers := agent.toolbox.servers) and admitted.tool.source is servers:
                return await in_own_task(partial(ServerCall(agent, journal, host, admitted).run, servers))
            if host.progress and isinstance(source := admitted.tool.source, ShowsOutput):
                return await in_own_task(
                    partial(source.call_in_sight, admitted.arguments, admitted.context, host.progress)
                )
            return await in_own_task(
                partial(admitted.tool.source.call, call.name, admitted.arguments, admitted.context)
            )
    except asyncio.CancelledError as error:
        raise_if_cancelled()
        # Something that the tool awaited was cancelled. The run wasn't.
        return error_result(agent, call, error)
    except Exception as error:
        if limit.expired():
            text = f"Timed out after {seconds:g} s. It may have taken effect, or still do so."
            return ToolResult(text=text, is_error=True)
        return error_result(agent, call, error)
