"""Erasing all that is one person's."""

import asyncio
from collections.abc import Sequence
from functools import partial

from iris_domain.runs import Deletion
from iris_runtime.agent import Agent
from iris_runtime.erasing import stores
from iris_runtime.erasing.census import census
from iris_runtime.erasing.conversations import AT_ONCE, erase, joined, require_no_run_at_work, survey
from iris_runtime.erasing.maintenance import redact_items


async def delete_owner(agent: Agent, owner: str) -> Deletion:
    theirs = [one async for one in census(agent.store) if one.owner == owner]
    for session_id in (ids := [one.session_id for one in theirs]):
        await require_no_run_at_work(agent, session_id)
    # First, since only the conversations tell which items are theirs.
    items = await _erase_in_features(agent, owner, ids)
    deletions, parents = [], [one.session_id for one in theirs if not one.parent_run_id]
    for start in range(0, len(parents), AT_ONCE):
        doomed = [await survey(agent, session_id) for session_id in parents[start : start + AT_ONCE]]
        deletions.append(await erase(agent, doomed))
    # Again, for what maintenance has added meanwhile.
    items += await _erase_in_features(agent, owner, ids)
    await asyncio.to_thread(agent.uploads().erase_owner, owner)
    await stores.finish(agent.store)
    return joined(deletions).model_copy(update={"memory_items": tuple(items), "remaining_memory_items": ()})


async def _erase_in_features(agent: Agent, owner: str, session_ids: Sequence[str]) -> list[str]:
    features, redact = (
        (feature for one in agent.family for feature in one.features),
        partial(redact_items, agent),
    )
    return [item for feature in features for item in await feature.erase_owner(owner, session_ids, redact)]
