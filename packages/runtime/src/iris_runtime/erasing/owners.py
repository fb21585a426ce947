"""Erasing all that is one person's."""

import asyncio
from functools import partial

from iris_domain.runs import Deletion
from iris_runtime.agent import Agent
from iris_runtime.erasing import stores
from iris_runtime.erasing.census import census
from iris_runtime.erasing.conversations import AT_ONCE, erase, joined, require_no_run_at_work, survey
from iris_runtime.erasing.maintenance import redact_memory
from iris_runtime.sessions.chats import forget_chats_of


async def delete_owner(agent: Agent, owner: str) -> Deletion:
    theirs = [one async for one in census(agent.store) if one.owner == owner]
    for one in theirs:
        await require_no_run_at_work(agent, one.session_id)
    # First, so that a memory store which can't erase says so before anything is lost.
    items = await _erase_in_features(agent, owner)
    await forget_chats_of(agent.store, owner, {one.session_id for one in theirs})
    deletions, parents = [], [one.session_id for one in theirs if not one.parent_run_id]
    for start in range(0, len(parents), AT_ONCE):
        doomed = [await survey(agent, session_id) for session_id in parents[start : start + AT_ONCE]]
        deletions.append(await erase(agent, doomed))
    # Again, for what maintenance has added meanwhile.
    items += await _erase_in_features(agent, owner)
    await asyncio.to_thread(agent.uploads(agent.workspace).erase_owner, owner)
    await stores.finish(agent.store)
    return joined(deletions).model_copy(update={"memory_items": tuple(items), "remaining_memory_items": ()})


async def _erase_in_features(agent: Agent, owner: str) -> list[str]:
    redact, kinds = partial(redact_memory, agent), agent.every_feature()
    # A subagent with no memory doesn't know which namespaces are shared.
    family = (one for one in agent.family if one is agent or one.config.memory.enabled)
    return [item for one in family for kind in kinds for item in await kind.erase_owner(one, owner, redact)]
