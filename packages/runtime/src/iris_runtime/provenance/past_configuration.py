"""The configuration that a run had, beside today's."""

from contextlib import suppress

from iris_domain.errors import IrisNotFoundError
from iris_domain.journal.events import ConfigurationApplied, StoredConfiguration
from iris_domain.provenance.differences import configuration_changes
from iris_domain.provenance.reports import RunConfiguration
from iris_runtime.agent import Agent
from iris_runtime.journal.reader import read_run_events, require_run, with_content
from iris_runtime.provenance.replay import agent_of


async def configuration_of(agent: Agent, run_id: str, activation_id: str | None) -> RunConfiguration:
    async for event in read_run_events(agent.store, await require_run(agent.store, run_id)):
        if isinstance(event, StoredConfiguration) and activation_id in (None, event.activation_id):
            applied = await with_content(agent.store, event)
            assert isinstance(applied, ConfigurationApplied)
            then, changes = applied.configuration, None
            with suppress(IrisNotFoundError):
                changes = tuple(configuration_changes(then, (await agent_of(agent, run_id)).describe()))
            return RunConfiguration(activation_id=event.activation_id, configuration=then, changes=changes)
    lacks = f"has no activation '{activation_id}'" if activation_id else "has not begun"
    raise IrisNotFoundError(f"Run '{run_id}' {lacks}.")
