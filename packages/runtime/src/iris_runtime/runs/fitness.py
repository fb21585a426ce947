"""Whether this runner is the right one to go on with a run."""

from collections.abc import Iterable

from iris_domain.errors import IrisConfigError, IrisRunStateError
from iris_domain.interactions import Answer, Reject, Response
from iris_domain.journal.events import ConfigurationApplied, StoredConfiguration
from iris_domain.journal.run_state import RunState
from iris_domain.runs import RunPhase
from iris_runtime.agent import Agent
from iris_runtime.journal.reader import read_run_events, require_run, with_content


class WrongRunner(IrisRunStateError):
    """The run is left as it was, for another."""


def require_own_run(agent: Agent, run: RunState) -> None:
    """A subagent is known by its place in the catalog, and not by its name."""
    if (owner := run.started.agent_id) != agent.config.name and not run.started.parent_run_id:
        raise WrongRunner(
            f"Run '{run.run_id}' is of agent '{owner}', not '{agent.config.name}'. Use that agent's YAML. "
            "To go on with this one's tools and permissions, as after renaming it, use force."
        )


async def require_its_model(agent: Agent, run: RunState) -> None:
    try:
        if prepare := agent.with_model(run.started.model)[0].model.prepare:
            await prepare()
    except IrisConfigError as error:
        raise WrongRunner(
            f"Run '{run.run_id}' uses {run.started.model}. Nothing was changed. {error}"
        ) from None


async def require_its_tools(agent: Agent, run: RunState, response: Response | None = None) -> None:
    """Without them, an approval would be used up, or a call dropped. `response` is about to be stored."""
    names = {definition.name for definition in agent.toolbox.definitions}
    lacking = set()
    for call_id, entry in run.open_calls.items():
        given = response if run.pending and run.pending.call_id == call_id else entry.response
        if entry.child:
            # An active run has passed its answer on already.
            await agent.delegations.require_child(
                entry.child, None if run.phase is RunPhase.ACTIVE else given
            )
        elif entry.call.name not in names and not isinstance(given, Answer | Reject):
            lacking.add(entry.call.name)
    # A name that the model made up is lacking everywhere.
    if lacking and (lacking := lacking.intersection(await _tools_it_had(agent, run))):
        raise WrongRunner(
            f"Run '{run.run_id}' needs the tool '{min(lacking)}', which this runner lacks. "
            "Nothing was changed. Go on with it where that tool is, or cancel it."
        )


async def _tools_it_had(agent: Agent, run: RunState) -> Iterable[str]:
    events = read_run_events(agent.store, await require_run(agent.store, run.run_id))
    applied = [await with_content(agent.store, e) async for e in events if isinstance(e, StoredConfiguration)]
    catalogs = (
        event.configuration.tool_catalog for event in applied if isinstance(event, ConfigurationApplied)
    )
    return (tool.name for catalog in catalogs for tool in catalog)
