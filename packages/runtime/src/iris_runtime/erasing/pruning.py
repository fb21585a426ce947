"""Deleting the conversations that nothing has happened in for a while."""

from contextlib import suppress
from datetime import datetime

from iris_domain.errors import IrisInputError, IrisStoreError
from iris_domain.journal.codec import decode
from iris_domain.runs import Deletion
from iris_runtime.agent import Agent
from iris_runtime.erasing import stores
from iris_runtime.erasing.census import census
from iris_runtime.erasing.conversations import AT_ONCE, Doomed, deletion_of, erase, joined, survey
from iris_runtime.runs.activation import has_live_holder


async def prune(agent: Agent, before: datetime, *, dry_run: bool) -> Deletion:
    if not isinstance(before, datetime) or before.utcoffset() is None:
        raise IrisInputError("before must be a datetime with a time zone.")
    counted = [one async for one in census(agent.store)]
    # Agents that share a store have their own times to keep things for, and their own files. Beside another,
    # nobody knows whose a conversation with no run is.
    is_alone = all(one.agent_id in (None, agent.config.name) or one.parent_run_id for one in counted)
    ours = (one for one in counted if is_alone or one.agent_id == agent.config.name)
    # A subagent's goes with its parent's.
    ids = [
        one.session_id
        for one in ours
        if not one.parent_run_id and (one.last_begun_at is None or one.last_begun_at < before)
    ]
    deletions = []
    for start in range(0, len(ids), AT_ONCE):
        found = [await survey(agent, session_id) for session_id in ids[start : start + AT_ONCE]]
        idle = [one for one in found if await _is_idle(agent, one, before)]
        deletions.append(deletion_of(idle) if dry_run else await erase(agent, idle, if_unchanged=True))
    if not dry_run:
        await stores.finish(agent.store)
    return joined(deletions)


async def _is_idle(agent: Agent, doomed: Doomed, before: datetime) -> bool:
    if doomed.unfinished or not doomed.version or await has_live_holder(agent, doomed.session_id):
        return False
    for record in await agent.store.read(doomed.session_id, after=doomed.version - 1, limit=1):
        # Nobody can tell how old one is that a newer Iris wrote.
        with suppress(IrisStoreError):
            return decode(record, doomed.session_id, doomed.version).at < before
    return False
