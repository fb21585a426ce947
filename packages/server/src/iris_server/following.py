"""A run as server-sent events."""

import json
from collections.abc import AsyncIterator
from contextlib import aclosing

from sse_starlette import ServerSentEvent

from iris.exceptions import IrisError
from iris.harness import Event
from iris_hosting.dispatch import Dispatch
from iris_hosting.following import follow
from iris_hosting.progress import Fragment
from iris_server.bodies import on_the_network
from iris_server.problems import as_refusal, problem_json


async def event_stream(served: Dispatch, run_id: str, after: int, *, waits: bool) -> AsyncIterator[bytes]:
    async def is_enough() -> bool:
        return not waits

    with served.progress.follower(run_id) as follower:
        try:
            async with aclosing(follow(served, follower, run_id, after, is_enough)) as batches:
                async for batch in batches:
                    yield b"".join(map(_encoded, batch))
        except IrisError as error:
            yield ServerSentEvent(problem_json(as_refusal(error)), event="error").encode()


def _encoded(item: Event | Fragment) -> bytes:
    if isinstance(item, Event):
        return ServerSentEvent(
            json.dumps(on_the_network(item)), event=item.kind, id=str(item.sequence)
        ).encode()
    return ServerSentEvent(json.dumps(item.model_dump(exclude_none=True)), event=item.kind).encode()
