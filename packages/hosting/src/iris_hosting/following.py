"""Following a run. Each event comes from the store, so none is lost or repeated, whoever wrote it."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress

from iris.harness import Event, RunFinished
from iris_hosting.dispatch import Dispatch
from iris_hosting.progress import Follower, Fragment

PAGE_EVENTS = 200
# For a run that is at work elsewhere. The pause grows while nothing happens.
_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.05, 1.0


async def follow(
    served: Dispatch, follower: Follower, run_id: str, after: int, is_enough: Callable[[], Awaitable[bool]]
) -> AsyncGenerator[list[Event | Fragment], None]:
    """Until the run ends or the host stops. Once `is_enough`, only what is stored by then follows.

    Raises `IrisStoreError` if this process had to drop the run.
    """
    pause, progress = _SHORTEST_PAUSE_SECONDS, served.progress
    while True:
        follower.bell.clear()
        is_last = progress.over.is_set() or await is_enough()
        events = await served.runner.list_events(run_id, after, limit=PAGE_EVENTS)
        if events:
            after, pause = events[-1].sequence, _SHORTEST_PAUSE_SECONDS
            yield [item for event in events for item in (*follower.take(event.sequence), event)]
            if isinstance(events[-1], RunFinished):
                return
        if len(events) == PAGE_EVENTS:
            continue
        if is_last:
            return
        await served.raise_if_dropped(run_id)
        if (draft := progress.draft(run_id)) and draft.after == after:
            # Until this process's next commit, the store has nothing new.
            while progress.draft(run_id) is draft:
                follower.bell.clear()
                if fragments := follower.take(after + 1):
                    yield [*fragments]
                else:
                    await follower.bell.wait()
            continue
        with suppress(TimeoutError):
            async with asyncio.timeout(pause):
                await follower.bell.wait()
        pause = min(pause * 1.5, _LONGEST_PAUSE_SECONDS)
