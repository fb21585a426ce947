"""Entering a child's run. Its ids derive from the parent's call, so every entry finds the same child."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from iris_domain.errors import IrisConfigError, IrisConflictError, IrisInputError, IrisStoreError
from iris_domain.interactions import PendingInteraction, Response
from iris_domain.journal.events import CancelRequested, SubagentReturned, SubagentStarted
from iris_domain.journal.run_state import RunState
from iris_domain.runs import AgentRunRequest, RunError, RunPhase, RunResult, StopReason
from iris_domain.tools import ToolResult
from iris_runtime.agent import Agent, Child, Task
from iris_runtime.journal.reader import read_run
from iris_runtime.journal.run_journal import Journal
from iris_runtime.runs.cancel import cancel_run
from iris_runtime.runs.continuing import recover_run, resume_run
from iris_runtime.runs.ending import Ending, Suspension
from iris_runtime.runs.fitness import WrongRunner, require_its_tools
from iris_runtime.runs.host import Host, Streamed
from iris_runtime.runs.limits import family_steps_left
from iris_runtime.runs.start import start_run
from iris_threads import in_own_task


class ChildRuns:
    def __init__(self, children: Mapping[str, Child]) -> None:
        self.children = children

    async def require_child(
        self, started: SubagentStarted, answers: Mapping[str, Response], deps: object
    ) -> None:
        if child := self.children.get(started.selector):
            await child.get_ready()
            if row := await child.agent.store.find_run(started.child_run_id):
                await require_its_tools(child.agent, await read_run(child.agent.store, row), answers, deps)
        else:
            raise WrongRunner(
                f"The run needs the subagent '{started.selector}', which this runner lacks. "
                "Nothing was changed. Go on with it where that subagent is, or cancel it."
            )

    async def enter(self, journal: Journal, host: Host, call_id: str, task: Task, share: int) -> ToolResult:
        """`share` children begin together, and split the steps, tokens and money that the run has left."""
        entry = journal.run.open_calls[call_id]
        assert entry.child is not None
        try:
            await task.child.get_ready()
            # Entering displaces the child's holder, which only the parent's may do.
            await journal.renew_lease()
            result = await _advance(
                task, entry.child, journal.run, _host_for(journal, host, entry.child), share
            )
        except (IrisConfigError, IrisInputError) as error:
            return ToolResult(text=f"The agent '{task.selector}' can't do it. {error}", is_error=True)
        except (IrisStoreError, IrisConflictError) as error:
            raise Suspension(error) from None
        if pending := result.pending_interactions:
            seconds = journal.run.started.limits.interaction_timeout_seconds
            due = task.child.agent.clock.now() + timedelta(seconds=seconds) if seconds else None
            place = {"call_id": call_id, "subagent_run_id": result.run.run_id}
            raise Suspension([_passed_up(asked, task.selector, place, due) for asked in pending])
        if result.run.phase is RunPhase.QUEUED:
            raise Suspension(None)
        if result.error and result.run.stop_reason is StopReason.OUTCOME_UNKNOWN:
            message = _ended(task.selector, result.run.stop_reason, result.error)
            raise Suspension(Ending.because(result.run.stop_reason, message))
        return child_result(task.selector, result.text, result.run.stop_reason, result.error)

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
                await in_own_task(
                    partial(
                        cancel_run, closer, run.run_id, request, Host(journal.publish, deps=journal.deps), 0
                    )
                )
            ).run
        usage, steps = run.usage - entry.child_usage, run.model_steps - entry.child_steps
        journal.stage(SubagentReturned(call_id=call_id, usage=usage, steps=steps))


def child_result(selector: str, text: str, reason: StopReason | None, error: RunError | None) -> ToolResult:
    if error is None:
        return ToolResult(text=text)
    return ToolResult(
        text=f"{_ended(selector, reason, error)} It may have done part of the task.", is_error=True
    )


def _ended(selector: str, reason: StopReason | None, error: RunError) -> str:
    return f"The agent '{selector}' ended as {reason}. {error.message}"


async def _advance(task: Task, ids: SubagentStarted, parent: RunState, host: Host, share: int) -> RunResult:
    agent, run_id = task.child.agent, ids.child_run_id
    if (row := await agent.store.find_run(run_id)) is None:
        # A wait is timed on the parent, from when the person is asked.
        limits = parent.started.limits.model_copy(update={"interaction_timeout_seconds": None})
        if (steps := family_steps_left(parent) // share) < 1:
            raise IrisInputError("The run has too few steps left.")
        limits = limits.within({"max_model_steps": steps})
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
            limits=limits.within(agent.limits),
            metadata=parent.started.metadata,
            owner=parent.started.owner,
            memory_namespace=parent.started.memory_namespace,
        )
        return await start_run(agent, request, host, parent_run_id=parent.run_id)
    # Every answer is stored first, since the child may be past its wait, as after a crash.
    for interaction_id in list((await read_run(agent.store, row)).pending):
        if response := parent.responses.get(interaction_id):
            await resume_run(agent, run_id, interaction_id, response, host, only_store=True)
    # Whoever holds the parent has the say, so any other holder of the child is displaced.
    return await recover_run(agent, run_id, parent.on_unknown, True, host)


def _passed_up(
    asked: PendingInteraction, selector: str, place: dict[str, str], due: datetime | None
) -> PendingInteraction:
    expires_at = min(filter(None, (due, asked.expires_at)), default=None)
    return asked.model_copy(
        update={**place, "prompt": f"[{selector}] {asked.prompt}", "expires_at": expires_at}
    )


def _host_for(parent: Journal, host: Host, ids: SubagentStarted) -> Host:
    def pass_on(item: Streamed) -> None:
        if host.progress:
            host.progress(item.model_copy(update={"subagent_run_id": ids.child_run_id}))

    return Host(
        host.publish,
        pass_on if host.progress else None,
        is_displaced=lambda: parent.is_displaced,
        is_pausing=host.is_pausing,
        deps=parent.deps,
    )
