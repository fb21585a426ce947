"""Giving up on an attempt that brings no content, whatever else keeps its connection alive."""

import asyncio
import time
from collections.abc import Awaitable

from iris_domain.model.reply import ModelReply
from iris_wire import limits
from iris_wire.failures import timed_out
from iris_wire.reader import ReplyReader


async def unless_stalled(reader: ReplyReader, attempt: Awaitable[ModelReply]) -> ModelReply:
    watch = _Watch(reader, scope := asyncio.timeout(None))
    try:
        async with scope:
            return await attempt
    except TimeoutError:
        if not scope.expired():
            raise
        if reader.finished:
            return reader.reply()
        raise timed_out(reader.endpoint) from None
    finally:
        watch.timer.cancel()


class _Watch:
    """One timer that looks back, where moving a deadline would cost something for each delta."""

    def __init__(self, reader: ReplyReader, scope: asyncio.Timeout) -> None:
        self._reader, self._scope, self._loop = reader, scope, asyncio.get_running_loop()
        self.timer = self._loop.call_later(limits.IDLE_SECONDS, self._look)

    def _look(self) -> None:
        if (left := self._reader.progressed_at + limits.IDLE_SECONDS - time.monotonic()) > 0:
            self.timer = self._loop.call_later(left, self._look)
        else:
            self._scope.reschedule(self._loop.time())
