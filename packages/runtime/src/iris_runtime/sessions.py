"""Forking and deleting conversations."""

from iris_domain.errors import IrisConflictError, IrisNotFoundError, IrisRunStateError
from iris_domain.journal.codec import decode
from iris_domain.journal.events import (
    CancelRequested,
    ForkCreated,
    HistoryCopied,
    SubagentStarted,
    kind_of,
)
from iris_domain.messages import blobs_of
from iris_domain.ports.store import RunQuery, RunRow
from iris_domain.runs import Run, RunPhase, SessionDeletion
from iris_runtime.agent import Agent
from iris_runtime.copying.unfinished import is_half_copied
from iris_runtime.ids import new_id
from iris_runtime.journal.bystander import append_beside
from iris_runtime.journal.opening import open_conversation, save_checkpoint
from iris_runtime.journal.reader import read_records, read_rows, require_blob
from iris_runtime.provenance.past_run import PastRun
from iris_runtime.runs.activation import has_live_holder
from iris_runtime.runs.cancel import cancel_run
from iris_runtime.runs.host import Host
from iris_runtime.runs.start import require_a_conversation


async def fork_run(agent: Agent, run_id: str) -> str:
    """The fork has the messages, and knows which files were read. Approvals are not carried over."""
    past = await PastRun.load(agent.store, run_id)
    source = past.conversation
    if source.run is None or not source.run.finished:
        raise IrisRunStateError(f"Run '{run_id}' has not finished, so it can't be forked.")
    fork_id, ancestors = new_id("ses"), (*source.ancestors, source.run.started.session_id)
    # The ancestors are told first. A crash can then leave a note with no fork, but no fork without a note.
    for ancestor in ancestors:
        if await agent.store.read(ancestor, limit=1):
            await append_beside(agent, ancestor, "", 1, ForkCreated(fork_session_id=fork_id))
    copy = HistoryCopied(
        source_run_id=run_id,
        ancestors=ancestors,
        messages=tuple(past.history),
        window=source.window,
        summary=source.summary,
        measured=source.measured,
        notes=source.notes,
        memory_namespace=source.memory_namespace,
    )
    # The fork uses them too, so they outlive the deletion of its source.
    blobs = {key: await require_blob(agent.store, key) for m in past.history for key in blobs_of(m)}
    await append_beside(agent, fork_id, "", 0, copy, blobs)
    if source.window.start:
        await save_checkpoint(agent.store, fork_id, await open_conversation(agent.store, fork_id))
    return fork_id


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
    items = [item for companion in agent.companions for item in await companion.erase(session_id)]
    # Children first, since only the parent knows of them.
    for child in children:
        listed = agent.delegations.children.get(child.selector)
        if erased := await _erase(listed.agent if listed else agent, child.child_session_id):
            items += erased.remaining_memory_items
            runs, forks = runs + erased.runs, [*forks, *erased.remaining_forks]
    # Even with no records: an earlier deletion may have been cut short before its files were scrubbed.
    await agent.store.delete_session(session_id)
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
