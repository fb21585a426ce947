"""Deleting a conversation, with its subagents' and all that features keep of it."""

from iris_domain.errors import IrisConflictError, IrisNotFoundError, IrisRunStateError
from iris_domain.journal.codec import decode
from iris_domain.journal.events import (
    CancelRequested,
    ForkCreated,
    SubagentStarted,
    kind_of,
)
from iris_domain.ports.store import RunQuery, RunRow
from iris_domain.runs import Run, RunPhase, SessionDeletion
from iris_runtime.agent import Agent
from iris_runtime.journal.opening import is_half_copied
from iris_runtime.journal.reader import read_records, read_rows
from iris_runtime.runs.activation import has_live_holder
from iris_runtime.runs.cancel import cancel_run
from iris_runtime.runs.host import Host
from iris_runtime.runs.start import require_a_conversation


async def delete_session(agent: Agent, session_id: str) -> SessionDeletion:
    require_a_conversation(session_id)
    if await has_live_holder(agent, session_id) and not await is_half_copied(agent.store, session_id):
        raise IrisConflictError(f"A run is at work in conversation '{session_id}'. Cancel it first.")
    for row in await agent.store.list_runs(RunQuery(session_id=session_id, limit=1)):
        # Its parent would find it missing, and start it again.
        if await _parent_is_unfinished(agent, row):
            raise IrisRunStateError(
                f"Conversation '{session_id}' is a subagent's, and its parent's run goes on."
            )
    if deletion := await _erase(agent, session_id):
        return deletion
    raise IrisNotFoundError(f"There is no conversation '{session_id}'.")


async def _parent_is_unfinished(agent: Agent, row: RunRow) -> bool:
    try:
        parent_id = Run.model_validate_json(row.summary).parent_run_id
    except ValueError:
        return False
    parent = await agent.store.find_run(parent_id) if parent_id else None
    return parent is not None and parent.phase != RunPhase.TERMINAL


async def _erase(agent: Agent, session_id: str) -> SessionDeletion | None:
    rows = [row async for row in read_rows(agent.store, RunQuery(session_id=session_id))]
    runs, forks, children, exists = len(rows), [], [], False
    # Only these two kinds are decoded, so that a damaged conversation can be deleted too.
    async for sequence, record in read_records(agent.store, session_id):
        exists = True
        if record.kind in (kind_of(ForkCreated), kind_of(SubagentStarted)):
            note = decode(record, session_id, sequence)
            if isinstance(note, SubagentStarted):
                children.append(note)
            elif isinstance(note, ForkCreated) and await agent.store.read(note.fork_session_id, limit=1):
                forks.append(note.fork_session_id)
    # Or, if this were cut short, an unfinished run could start an erased child again.
    if children and not await is_half_copied(agent.store, session_id):
        request = CancelRequested(reason="it is being deleted")
        for row in rows:
            if row.phase != RunPhase.TERMINAL:
                await cancel_run(agent, row.run_id, request, Host(lambda _: None))
    items = [item for feature in agent.features for item in await feature.erase(session_id)]
    # Children first, since only the parent knows of them.
    for child in children:
        listed = agent.delegations.children.get(child.selector)
        if erased := await _erase(listed.agent if listed else agent, child.child_session_id):
            items += erased.remaining_memory_items
            runs, forks = runs + erased.runs, [*forks, *erased.remaining_forks]
    # Even with no records: an earlier deletion may have been cut short before its files were scrubbed.
    await agent.store.delete_session(session_id)
    agent.recent.take(session_id)
    return (
        SessionDeletion(
            session_id=session_id,
            runs=runs,
            remaining_forks=tuple(forks),
            remaining_memory_items=tuple(items),
        )
        if exists
        else None
    )
