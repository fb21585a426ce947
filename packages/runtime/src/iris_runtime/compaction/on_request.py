"""A compaction that a person asks for, outside any activation."""

from collections.abc import Mapping

from iris_domain.errors import IrisConflictError, IrisModelError, IrisRunStateError
from iris_domain.journal.events import ActivationStarted, CompactionFailed, ContextCompacted, Event
from iris_domain.runs import RunPhase
from iris_runtime.agent import Agent
from iris_runtime.compaction.fitting import planner_for, summarise
from iris_runtime.journal.opening import is_fold_of, open_conversation, save_checkpoint
from iris_runtime.journal.writer import Publish
from iris_runtime.provenance.recording import adoption


async def compact_session(agent: Agent, session_id: str, publish: Publish) -> ContextCompacted | None:
    conversation = await open_conversation(agent.store, session_id)
    if conversation.run and conversation.run.phase is RunPhase.ACTIVE:
        raise IrisRunStateError(f"Run '{conversation.run.run_id}' is active. Compact when it waits or ends.")
    planner = planner_for(agent, conversation)
    if not (plan := planner.plan(forced=True)).compacted:
        return None

    async def append(event: Event, blobs: Mapping[str, bytes]) -> Event:
        # It may have been deleted meanwhile, and its name used again.
        writer = agent.writer(session_id, conversation.version)
        stored = await is_fold_of(agent.store, session_id, conversation) and await writer.write_beside(
            event, blobs, unless=lambda other: isinstance(other, ActivationStarted | ContextCompacted)
        )
        if not stored:
            raise IrisConflictError(f"Conversation '{session_id}' has moved on, so it was not compacted.")
        publish(stored)
        return stored

    prompts = agent.snapshot_prompts()
    await append(*adoption(agent, "compaction", prompts.documents.values()))
    outcome = await append(await summarise(agent, conversation, planner, plan, prompts), {})
    if isinstance(outcome, CompactionFailed):
        raise IrisModelError(f"The summary failed, and nothing was changed. {outcome.error.message}")
    assert isinstance(outcome, ContextCompacted)
    await save_checkpoint(agent.store, session_id, await open_conversation(agent.store, session_id))
    return outcome
