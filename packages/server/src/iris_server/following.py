"""A run as server-sent events. Each comes from the store, so none is lost or repeated, whoever wrote it."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import suppress

from sse_starlette import ServerSentEvent

from iris.exceptions import IrisError
from iris.harness import AgentRunner, Event, OwnerView, RunFinished
from iris_server.bodies import on_the_network
from iris_server.problems import as_refusal, problem_json
from iris_server.progress import Draft, Fragment, Progress

_PAGE_EVENTS = 200
# For a run that is at work elsewhere. The pause grows while nothing happens.
_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.05, 1.0


async def follow(
    reader: AgentRunner | OwnerView, progress: Progress, run_id: str, after: int, *, waits: bool
) -> AsyncIterator[bytes]:
    pause = _SHORTEST_PAUSE_SECONDS
    with progress.bell(run_id) as bell:
        while True:
            bell.clear()
            is_last = progress.over.is_set() or not waits
            try:
                events = await reader.list_events(run_id, after, limit=_PAGE_EVENTS)
            except IrisError as error:
                yield ServerSentEvent(problem_json(as_refusal(error)), event="error").encode()
                return
            if events:
                after, pause = events[-1].sequence, _SHORTEST_PAUSE_SECONDS
                yield b"".join(map(_committed, events))
            if len(events) == _PAGE_EVENTS and not isinstance(events[-1], RunFinished):
                continue
            if is_last or (events and isinstance(events[-1], RunFinished)):
                return
            if (draft := progress.draft(run_id)) and draft.after == after:
                async for chunk in _follow_draft(progress, run_id, draft, bell):
                    yield chunk
                continue
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await bell.wait()
            pause = min(pause * 1.5, _LONGEST_PAUSE_SECONDS)


async def _follow_draft(
    progress: Progress, run_id: str, draft: Draft, bell: asyncio.Event
) -> AsyncIterator[bytes]:
    """Until the run's next commit."""
    sent = 0
    while True:
        bell.clear()
        if fragments := draft.fragments[sent:]:
            sent += len(fragments)
            yield b"".join(map(_streamed, fragments))
        elif progress.draft(run_id) is draft:
            await bell.wait()
        else:
            return


def _committed(event: Event) -> bytes:
    return ServerSentEvent(
        json.dumps(on_the_network(event)), event=event.kind, id=str(event.sequence)
    ).encode()


def _streamed(fragment: Fragment) -> bytes:
    return ServerSentEvent(json.dumps(fragment.model_dump(exclude_none=True)), event=fragment.kind).encode()
