"""Several at once, with the results in their order."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from typing import TypeVar

T = TypeVar("T")

# How far work may get ahead of a slow one. It bounds the results that are held.
_AHEAD = 4


async def in_order(jobs: Iterable[Callable[[], Awaitable[T]]], at_once: int) -> AsyncGenerator[T, None]:
    slots, tasks = asyncio.Semaphore(at_once), deque[asyncio.Task[T]]()

    async def in_its_turn(job: Callable[[], Awaitable[T]]) -> T:
        async with slots:
            return await job()

    try:
        for job in jobs:
            tasks.append(asyncio.create_task(in_its_turn(job)))
            if len(tasks) == at_once * _AHEAD:
                yield await tasks.popleft()
        while tasks:
            yield await tasks.popleft()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
