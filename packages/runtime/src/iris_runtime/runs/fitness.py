"""Whether this runner is the right one to go on with a run."""

from collections.abc import Iterable, Mapping
from copy import deepcopy

from iris_domain.errors import IrisConfigError, IrisRunStateError, describe_exception
from iris_domain.interactions import Approve, InteractionKind, Reject, Response
from iris_domain.journal.events import ConfigurationApplied, StoredConfiguration
from iris_domain.journal.run_state import RunState
from iris_runtime.agent import Agent
from iris_runtime.journal.reader import read_run_events, require_run, with_content
from iris_runtime.model.output import OutputRule
from iris_runtime.model.output_types import find_type
from iris_runtime.runs.host import Host
from iris_threads import call_user_code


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


async def deps_for(agent: Agent, run: RunState, host: Host) -> object:
    if host.deps is not None or agent.deps_factory is None:
        return host.deps
    try:
        return await call_user_code(agent.deps_factory, run.started.owner, deepcopy(run.started.metadata))
    except Exception as error:
        cause = agent.cleaner.text(describe_exception(error))
        raise WrongRunner(
            f"deps_factory failed for run '{run.run_id}', so nothing was changed: {cause}"
        ) from error


def output_rule_for(run: RunState, host: Host) -> OutputRule | None:
    if (recorded := run.started.output_type) is None:
        return None
    if kind := host.output_type or find_type(recorded.name, imports=True):
        return OutputRule.of_type(kind)
    raise WrongRunner(
        f"Run '{run.run_id}' answers with the type {recorded.name}, which this process can't import. "
        "Nothing was changed. Pass it as output_type."
    )


async def require_its_tools(
    agent: Agent, run: RunState, answers: Mapping[str, Response], deps: object
) -> None:
    """Without them, an approval would be used up, or a call dropped. `answers` may not be stored yet."""
    if agent.is_rerun:
        return
    tools = {definition.name: definition for definition in agent.toolbox.definitions}
    lacking = set()
    for call_id, entry in run.open_calls.items():
        asked, name = next(iter(run.pending_for(call_id)), None), entry.call.name
        given = answers.get(asked.interaction_id) if asked else entry.response
        if entry.child:
            if entry.child.selector in agent.delegations.children or not isinstance(given, Reject):
                await agent.delegations.require_child(entry.child, {**run.responses, **answers}, deps)
        elif (given and not isinstance(given, Approve)) or (
            asked and asked.kind is not InteractionKind.PERMISSION
        ):
            continue
        elif name not in tools:
            lacking.add(name)
        elif tools[name].needs_deps and deps is None and (asked or given or entry.claim):
            raise WrongRunner(
                f"Run '{run.run_id}' needs deps for the tool '{name}'. Nothing was changed. "
                "Pass deps, or give the agent a deps_factory."
            )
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
