"""Taking back an `Approve(always=True)`."""

from collections.abc import Callable

from iris_domain.interactions import Grant
from iris_domain.journal.events import Event, GrantsWithdrawn
from iris_runtime.agent import Agent
from iris_runtime.journal.bystander import append_beside
from iris_runtime.journal.opening import open_conversation


async def withdraw_grants(
    agent: Agent, session_id: str, only: Grant | None, publish: Callable[[Event], None]
) -> list[Grant]:
    """It works beside a run, which then decides again on any call that it has yet to claim."""
    conversation = await open_conversation(agent.store, session_id)
    if grants := [grant for grant in conversation.grants if only in (None, grant)]:
        event = GrantsWithdrawn(grants=tuple(grants))
        if stored := await append_beside(agent, session_id, "", conversation.version, event):
            publish(stored)
    return grants
