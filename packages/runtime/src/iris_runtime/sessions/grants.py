"""Taking back an `Approve(always=True)`."""

from iris_domain.interactions import Grant
from iris_domain.journal.events import GrantsWithdrawn
from iris_runtime.agent import Agent
from iris_runtime.journal.opening import open_conversation
from iris_runtime.journal.writer import Publish


async def withdraw_grants(agent: Agent, session_id: str, only: Grant | None, publish: Publish) -> list[Grant]:
    """It works beside a run, which then decides again on any call that it has yet to claim."""
    conversation = await open_conversation(agent.store, session_id)
    if grants := [grant for grant in conversation.grants if only in (None, grant)]:
        event = GrantsWithdrawn(grants=tuple(grants))
        if stored := await agent.writer(session_id, conversation.version).write_beside(event):
            publish(stored)
    return grants
