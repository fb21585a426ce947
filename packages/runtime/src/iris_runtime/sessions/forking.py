"""Forking a conversation."""

from iris_domain.errors import IrisRunStateError
from iris_domain.journal.events import (
    ForkCreated,
    HistoryCopied,
)
from iris_domain.journal.fold import Conversation
from iris_domain.messages import blobs_of
from iris_runtime.agent import Agent
from iris_runtime.ids import new_id
from iris_runtime.journal.opening import open_conversation, save_checkpoint
from iris_runtime.journal.reader import require_blob
from iris_runtime.provenance.past_run import PastRun


async def fork_run(agent: Agent, run_id: str) -> str:
    """The fork has the messages, and knows which files were read. Approvals are not carried over."""
    past = await PastRun.load(agent.store, run_id)
    if not past.run.finished:
        raise IrisRunStateError(f"Run '{run_id}' has not finished, so it can't be forked.")
    source = await past.earlier_fold(Conversation(earlier=[]))
    for event in past.since_its_start:
        source.apply(event)
    history = [*(source.earlier or ()), *source.messages]
    fork_id, ancestors = new_id("ses"), (*source.ancestors, past.run.started.session_id)
    # The ancestors are told first. A crash can then leave a note with no fork, but no fork without a note.
    for ancestor in ancestors:
        if await agent.store.read(ancestor, limit=1):
            await agent.writer(ancestor, 1).write_beside(ForkCreated(fork_session_id=fork_id))
    copy = HistoryCopied(
        source_run_id=run_id,
        ancestors=ancestors,
        messages=tuple(history),
        window=source.window,
        summary=source.summary,
        measured=source.measured,
        notes=source.notes,
        memory_namespace=source.memory_namespace,
        owner=source.owner,
    )
    # The fork uses them too, so they outlive the deletion of its source.
    blobs = {key: await require_blob(agent.store, key) for m in history for key in blobs_of(m)}
    await agent.writer(fork_id, 0).write_beside(copy, blobs)
    if source.window.start:
        await save_checkpoint(agent.store, fork_id, await open_conversation(agent.store, fork_id))
    return fork_id
