"""Waiting for work that must not be left half done."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")


async def to_completion(work: Awaitable[T]) -> T:
    """A cancellation comes out only once the work has ended."""
    future = asyncio.ensure_future(work)
    cancellation = None
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError as error:
            cancellation = error
    if cancellation:
        raise cancellation from (None if future.cancelled() else future.exception())
    return future.result()


async def in_thread(work: Callable[[], T]) -> T:
    return await to_completion(asyncio.get_running_loop().run_in_executor(None, work))
