"""Whose conversation it is. Its first input chooses its owner and its namespace for good."""

from iris_domain.errors import IrisInputError, IrisRunStateError
from iris_domain.journal.fold import Conversation
from iris_domain.memory import readable_namespaces
from iris_runtime.features.base import Parts
from iris_runtime.journal.opening import open_conversation


async def binding(
    agent: Parts, session_id: str, conversation: Conversation, owner: str | None, named: str | None
) -> dict[str, str | None]:
    """The fields for the next input's event."""
    own = conversation.memory_namespace
    if not (own or conversation.end or conversation.queued):
        if not named and owner in readable_namespaces(agent.config.memory, None):
            raise IrisInputError(
                f"The owner '{owner}' has the name of a memory namespace that others read. "
                "Give this conversation another memory_namespace."
            )
        return {"owner": owner, "memory_namespace": named or owner}
    if owner not in (None, conversation.owner):
        whose = "another owner" if conversation.owner else "no owner"
        raise IrisRunStateError(f"Conversation '{session_id}' has {whose}, which can't change.")
    # The first release's forks don't say, so their sources are asked.
    for ancestor in reversed(conversation.ancestors if conversation.run is None else ()):
        own = own or (await open_conversation(agent.store, ancestor)).memory_namespace
    if named not in (None, own or agent.config.memory.write_namespace):
        raise IrisRunStateError(
            f"Conversation '{session_id}' has another memory namespace, which can't change. "
            f"Start a new conversation for '{named}'."
        )
    return {"owner": conversation.owner, "memory_namespace": own}
