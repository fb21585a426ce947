"""Would today's configuration have sent the same requests? It asks no model and runs no tool."""

from iris_domain.context import ContextContribution
from iris_domain.errors import IrisNotFoundError, IrisStoreError
from iris_domain.journal.events import OutputRejected, SubagentStarted
from iris_domain.journal.fold import Conversation
from iris_domain.journal.requests import CONTRIBUTION
from iris_domain.provenance.differences import Change, configuration_changes, first_difference
from iris_domain.provenance.reports import ReplayReport
from iris_runtime.agent import Agent
from iris_runtime.journal.reader import parent_of, read_run_events, require_run
from iris_runtime.model.output import reject_output
from iris_runtime.provenance.past_run import PastRun, Step


async def replay_run(root: Agent, run_id: str) -> ReplayReport:
    past = await PastRun.load(root.store, run_id)
    today = await past.earlier_fold(Conversation())
    agent = await agent_of(root, run_id)
    difference, differing = None, None
    for event in past.since_its_start:
        if isinstance(event, Step):
            if difference := await _compare(agent.for_run(today.run), past, today, event):
                differing = event
                break
        elif isinstance(event, OutputRejected):
            again = reject_output(event.problem, agent.snapshot_prompts(), agent.cleaner)
            event = event.model_copy(update={"message": again.message})
        today.apply(event)

    applied = await past.applied_before(differing.sequence if differing else past.events[-1].sequence + 1)
    changes = configuration_changes(await past.configuration(applied), agent.describe()) if applied else []
    if difference is None and (report := await _first_differing_child(root, past)):
        return report.model_copy(update={"run_id": run_id, "subagent_run_id": report.run_id})
    return ReplayReport(
        run_id=run_id,
        same=difference is None,
        steps=len(past.steps),
        step=differing.step if differing else None,
        difference=difference,
        changes=tuple(changes),
    )


async def _first_differing_child(root: Agent, past: PastRun) -> ReplayReport | None:
    for event in past.events:
        if (
            isinstance(event, SubagentStarted)
            # It may never have begun, or have been deleted since.
            and await root.store.find_run(event.child_run_id)
            and not (report := await replay_run(root, event.child_run_id)).same
        ):
            return report
    return None


async def agent_of(agent: Agent, run_id: str) -> Agent:
    """A child's run is held against the catalog's entry as it is today."""
    if (parent := await parent_of(agent.store, run_id)) is None:
        return agent
    async for event in read_run_events(agent.store, await require_run(agent.store, parent)):
        if (
            isinstance(event, SubagentStarted)
            and event.child_run_id == run_id
            and (child := agent.delegations.children.get(event.selector))
        ):
            await child.find_tools()
            return child.agent
    raise IrisNotFoundError(f"Run '{run_id}' was made by a subagent that is no longer in the catalog.")


async def _compare(agent: Agent, past: PastRun, today: Conversation, step: Step) -> Change | None:
    recorded = await past.rebuild(step.request)
    if recorded is None or recorded.digest != step.request.digest:
        raise IrisStoreError(
            f"Step {step.step} of run '{past.run_id}' doesn't verify, so it can't be replayed."
        )
    contributions = [
        ContextContribution(key=i.source.removeprefix(CONTRIBUTION), text=past.blobs[i.blob].decode())
        for i in step.request.insertions
        if i.source.startswith(CONTRIBUTION)
    ]
    assembled = agent.context.assemble(today, contributions)
    if assembled.record.digest == step.request.digest:
        return None
    # Equal values can still differ in their order, as a schema's properties may.
    in_order_only = Change(name="digest", before=step.request.digest, after=assembled.record.digest)
    return first_difference(recorded, assembled.request) or in_order_only
