"""Asking the host and the agent's features for a step's extra context."""

import logging
from functools import partial

from iris_domain.context import ContextContribution, ContextScope
from iris_domain.errors import describe_exception
from iris_domain.journal.events import ReminderAdded
from iris_domain.journal.run_state import RunState
from iris_domain.messages import UserMessage, text_content
from iris_domain.runs import RunError
from iris_runtime.agent import Agent
from iris_runtime.journal.run_journal import Journal
from iris_runtime.log import log_failure
from iris_threads import in_own_task


async def collect_contributions(agent: Agent, journal: Journal) -> list[ContextContribution] | RunError:
    if isinstance(contributions := await _from_the_host(agent, journal.run, journal.deps), RunError):
        return contributions
    for feature in agent.features:
        await feature.stage_context(journal)
        contributions += map(agent.cleaner.value, await feature.contribute(journal))
    return contributions


async def stage_reminder(agent: Agent, journal: Journal) -> None:
    for feature in agent.features:
        if feature.name not in journal.run.reminders and (text := await feature.reminder(journal)):
            message = UserMessage(content=text_content(agent.cleaner.text(text)))
            journal.stage(ReminderAdded(source=feature.name, message=message))


async def _from_the_host(agent: Agent, run: RunState, deps: object) -> list[ContextContribution] | RunError:
    """A source that fails stops the run: the model must not act without what it was meant to know."""
    if agent.context_source is None:
        return []
    scope = ContextScope(
        agent_id=agent.config.name,
        session_id=run.started.session_id,
        run_id=run.run_id,
        step=run.steps,
        input=run.started.task,
        workspace=agent.workspace,
        metadata=run.started.metadata,
        owner=run.started.owner,
        deps=deps,
    )
    try:
        contributions = [
            ContextContribution.model_validate(c)
            for c in await in_own_task(partial(agent.context_source.collect, scope))
        ]
        keys = [contribution.key for contribution in contributions]
        if len(set(keys)) < len(keys):
            raise ValueError(f"two contributions have the key '{max(keys, key=keys.count)}'")
    except Exception as error:
        log_failure("The context source raised", error, agent.cleaner, logging.INFO)
        return RunError(
            code="context_source_error", message=f"The context source failed: {describe_exception(error)}"
        )
    return [agent.cleaner.value(contribution) for contribution in contributions if contribution.text.strip()]
