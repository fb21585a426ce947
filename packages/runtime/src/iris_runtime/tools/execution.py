"""Runs a reply's calls: claim, commit, run, commit."""

from itertools import islice

from iris_domain.config.tools import HookEvent
from iris_domain.errors import IrisError
from iris_domain.interactions import Answer, InteractionKind, PendingInteraction, ToolOutput
from iris_domain.journal.events import SubagentStarted, ToolClaimed
from iris_domain.journal.run_state import OpenCall
from iris_domain.messages import ToolCall
from iris_domain.tools import ToolResult
from iris_runtime.agent import Agent
from iris_runtime.hooks.firing import denial_by_hooks, hooks_for
from iris_runtime.journal.run_journal import Journal
from iris_runtime.runs.ending import Ending
from iris_runtime.runs.host import Host
from iris_runtime.tools.admission import Admitted, admit
from iris_runtime.tools.invocation import invoke_all
from iris_runtime.tools.results import MAYBE_DONE, stage_outcome, stage_result
from iris_runtime.tools.waiting import stage_wait
from iris_threads import raise_if_cancelled

MAX_CALLS_AT_ONCE = 16


async def advance_calls(agent: Agent, journal: Journal, host: Host) -> Ending | None:
    """Deal with the first open call, and with the read-only ones that can run beside it."""
    first, *following = islice(journal.run.open_calls.values(), MAX_CALLS_AT_ONCE)
    match await admit(agent, journal, first):
        case ToolResult() as answer if isinstance(first.response, Answer | ToolOutput) and not first.child:
            await stage_outcome(agent, journal, first.call, answer)
        case ToolResult() as settled:
            await _settle(agent, journal, first.call, settled)
        case PendingInteraction() as asking:
            await _wait(agent, journal, asking)
        case admitted:
            beside = await _leading_reads(agent, journal, following) if admitted.only_reads else []
            return await _run(agent, journal, host, [admitted, *beside])
    return None


async def _wait(agent: Agent, journal: Journal, first: PendingInteraction) -> None:
    """With the later calls that wait too. One that can't be judged yet is left for its turn."""
    wanted = [first]
    for entry in list(journal.run.open_calls.values())[1:]:
        if not journal.run.pending_for(entry.call.call_id) and isinstance(
            asked := await admit(agent, journal, entry), PendingInteraction
        ):
            wanted.append(asked)
    # Asking is all the work of a question or an external call, so hooks come first. They follow an approval.
    unhooked = [
        journal.run.open_calls[asked.call_id].call
        for asked in wanted
        if asked.kind is not InteractionKind.PERMISSION and asked.interaction_id not in journal.run.pending
    ]
    denied = {call.call_id for call in unhooked}
    passed = await _pass_hooks(agent, journal, unhooked)
    if passed is not None and first.call_id not in (denied := denied - {call.call_id for call in passed}):
        stage_wait(journal, [asked for asked in wanted if asked.call_id not in denied])


async def _run(agent: Agent, journal: Journal, host: Host, batch: list[Admitted]) -> Ending | None:
    passed = await _pass_hooks(agent, journal, [admitted.call for admitted in batch])
    if not (batch := [admitted for admitted in batch if admitted.call in (passed or ())]):
        return None
    raise_if_cancelled()
    for admitted in batch:
        _claim(journal, admitted)
    if not await journal.commit():
        return None
    outcomes = await invoke_all(agent, journal, host, batch)
    for error in (outcome for outcome in outcomes if isinstance(outcome, IrisError)):
        raise error
    for admitted, outcome in zip(batch, outcomes, strict=True):
        is_over = isinstance(outcome, ToolResult)
        await agent.delegations.account(agent, journal, admitted.call.call_id, ends_it=is_over)
        if isinstance(outcome, ToolResult):
            await stage_outcome(agent, journal, admitted.call, outcome)
    ending = next((outcome for outcome in outcomes if isinstance(outcome, Ending)), None)
    waiting = [asked for outcome in outcomes if isinstance(outcome, list) for asked in outcome]
    if waiting and not ending:
        raise_if_cancelled()
        stage_wait(journal, waiting)
    await journal.commit()
    return ending


def _claim(journal: Journal, admitted: Admitted) -> None:
    call, repeatable = admitted.call, admitted.tool.definition.repeatable
    journal.stage(ToolClaimed(call_id=call.call_id, tool_name=call.name, repeatable=repeatable))
    if admitted.task and not journal.run.open_calls[call.call_id].child:
        unique = call.call_id.removeprefix("call_")
        journal.stage(
            SubagentStarted(
                call_id=call.call_id,
                selector=admitted.task.selector,
                child_session_id=f"ses_{unique}",
                child_run_id=f"run_{unique}",
            )
        )


async def _settle(agent: Agent, journal: Journal, call: ToolCall, result: ToolResult) -> None:
    """Give a call its result without running it."""
    await agent.delegations.account(agent, journal, call.call_id, ends_it=True)
    if journal.run.open_calls[call.call_id].claim:
        text = f"{result.text} An earlier attempt was interrupted. {MAYBE_DONE}"
        result = ToolResult(text=text, is_error=True)
    stage_result(agent, journal, call, result)


async def _pass_hooks(agent: Agent, journal: Journal, calls: list[ToolCall]) -> list[ToolCall] | None:
    """The calls that no `tool.before` denies. The others get their results. `None` after a conflict."""
    guarded = [
        call
        for call in calls
        if hooks_for(agent, HookEvent.TOOL_BEFORE, call.name)
        and not journal.run.open_calls[call.call_id].child
    ]
    # A hook may be slow or have effects, so the reply is made safe first.
    if guarded and not await journal.commit():
        return None
    for call in guarded:
        if denial := await denial_by_hooks(agent, journal, call):
            await _settle(agent, journal, call, denial)
    return [call for call in calls if call.call_id in journal.run.open_calls]


async def _leading_reads(agent: Agent, journal: Journal, calls: list[OpenCall]) -> list[Admitted]:
    reads = []
    for call in calls:
        admitted = await admit(agent, journal, call)
        if not isinstance(admitted, Admitted) or not admitted.only_reads:
            break
        reads.append(admitted)
    return reads
