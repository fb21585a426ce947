"""Entering a child's run. Its ids derive from the parent's call, so every entry finds the same child."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from functools import partial

from iris_domain.errors import IrisConfigError, IrisConflictError, IrisInputError, IrisStoreError
from iris_domain.interactions import Reject, Response
from iris_domain.journal.events import CancelRequested, SubagentReturned, SubagentStarted
from iris_domain.journal.run_state import OpenCall, RunState
from iris_domain.model.reply import Delta, ModelRetrying
from iris_domain.runs import AgentRunRequest, RunPhase, RunResult, StopReason
from iris_domain.tools import ToolResult
from iris_runtime.agent import Agent, Child, Task
from iris_runtime.journal.reader import read_run
from iris_runtime.journal.run_journal import Journal
from iris_runtime.runs.cancel import cancel_run
from iris_runtime.runs.continuing import recover_run, resume_run
from iris_runtime.runs.ending import Ending, Suspension
from iris_runtime.runs.fitness import WrongRunner, require_its_tools
from iris_runtime.runs.host import Host
from iris_runtime.runs.start import start_run
from iris_threads import in_own_task


class ChildRuns:
    def __init__(self, children: Mapping[str, Child]) -> None:
        self.children = children

    async def require_child(self, started: SubagentStarted, response: Response | None) -> None:
        if child := self.children.get(started.selector):
            await child.get_ready()
            if row := await child.agent.store.find_run(started.child_run_id):
                await require_its_tools(child.agent, await read_run(child.agent.store, row), response)
        elif not isinstance(response, Reject):
            raise WrongRunner(
                f"The run needs the subagent '{started.selector}', which this runner lacks. "
                "Nothing was changed. Go on with it where that subagent is, or cancel it."
            )

    async def enter(self, journal: Journal, host: Host, call_id: str, task: Task, share: int) -> ToolResult:
        """`share` children begin together, and split the tokens that the run has left."""
        entry = journal.run.open_calls[call_id]
        assert entry.child is not None
        try:
            await task.child.get_ready()
            # Entering displaces the child's holder, which only the parent's may do.
            await journal.renew_lease()
            result = await _advance(
                task, entry, entry.child, journal.run, _host_for(journal, host, entry.child), share
            )
        except (IrisConfigError, IrisInputError) as error:
            return ToolResult(text=f"The agent '{task.selector}' can't do it. {error}", is_error=True)
        except (IrisStoreError, IrisConflictError) as error:
            raise Suspension(error) from None
        if pending := result.pending_interaction:
            seconds = journal.run.started.limits.interaction_timeout_seconds
            changes = {
                "call_id": call_id,
                "subagent_run_id": result.run.run_id,
                "prompt": f"[{task.selector}] {pending.prompt}",
                "expires_at": task.child.agent.clock.now() + timedelta(seconds=seconds) if seconds else None,
            }
            raise Suspension(pending.model_copy(update=changes))
        if result.run.phase is RunPhase.QUEUED:
            raise Suspension(None)
        if result.error is None:
            return ToolResult(text=result.text)
        message = f"The agent '{task.selector}' ended as {result.run.stop_reason}. {result.error.message}"
        if result.run.stop_reason is StopReason.OUTCOME_UNKNOWN:
            raise Suspension(Ending.because(result.run.stop_reason, message))
        return ToolResult(text=f"{message} It may have done part of the task.", is_error=True)

    async def account(self, agent: Agent, journal: Journal, call_id: str, *, ends_it: bool) -> None:
        entry = journal.run.open_calls[call_id]
        if entry.child is None or (row := await agent.store.find_run(entry.child.child_run_id)) is None:
            return
        run = (await read_run(agent.store, row)).summary()
        if ends_it and run.phase is not RunPhase.TERMINAL:
            # The catalog may have lost it since. The parent's hooks are not for its runs.
            child = self.children.get(entry.child.selector)
            closer = child.agent if child else replace(agent, hooks=())
            request = CancelRequested(reason="its parent no longer waits for it")
            # This task may itself be being cancelled.
            run = (
                await in_own_task(partial(cancel_run, closer, run.run_id, request, Host(journal.publish), 0))
            ).run
        journal.stage(SubagentReturned(call_id=call_id, usage=run.usage - entry.child_usage))


async def _advance(
    task: Task, entry: OpenCall, ids: SubagentStarted, parent: RunState, host: Host, share: int
) -> RunResult:
    agent, run_id = task.child.agent, ids.child_run_id
    if (row := await agent.store.find_run(run_id)) is None:
        # A wait is timed on the parent, from when the person is asked.
        limits = parent.started.limits.model_copy(update={"interaction_timeout_seconds": None})
        if limits.max_total_tokens:
            if (left := (limits.max_total_tokens - parent.usage.total_tokens) // share) < 1:
                raise IrisInputError("The run has no tokens left.")
            limits = limits.model_copy(update={"max_total_tokens": left})
        if limits.max_cost_usd:
            if (dollars := (limits.max_cost_usd - (parent.usage.cost_usd or 0)) / share) <= 0:
                raise IrisInputError("The run has no money left.")
            limits = limits.model_copy(update={"max_cost_usd": dollars})
        request = AgentRunRequest(
            input=task.prompt,
            session_id=ids.child_session_id,
            run_id=run_id,
            limits=limits,
            metadata=parent.started.metadata,
            memory_namespace=parent.started.memory_namespace,
        )
        return await start_run(agent, request, host, parent_run_id=parent.run_id)
    pending = (await read_run(agent.store, row)).result().pending_interaction
    if pending and entry.asked and entry.response and pending.interaction_id == entry.asked.interaction_id:
        return await resume_run(agent, run_id, pending.interaction_id, entry.response, host)
    # Whoever holds the parent has the say, so any other holder of the child is displaced.
    return await recover_run(agent, run_id, parent.on_unknown, True, host)


def _host_for(parent: Journal, host: Host, ids: SubagentStarted) -> Host:
    def pass_on(item: Delta | ModelRetrying) -> None:
        if host.progress:
            host.progress(item.model_copy(update={"subagent_run_id": ids.child_run_id}))

    return Host(
        host.publish,
        pass_on if host.progress else None,
        is_displaced=lambda: parent.is_displaced,
        is_pausing=host.is_pausing,
    )
