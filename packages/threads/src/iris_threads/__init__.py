"""Calling a user's function, sync or async, without letting it block the event loop."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")


async def call_user_code(function: Callable[..., Any], /, *positional: Any, **named: Any) -> Any:
    body = partial(function, *positional, **named)
    if inspect.iscoroutinefunction(function):
        return await in_own_task(body)
    value = await _in_thread(body)
    return await in_own_task(lambda: value) if inspect.isawaitable(value) else value


async def in_own_task(body: Callable[[], Awaitable[T]]) -> T:
    """So that whether a task is being cancelled means the same to its owner, whatever `body` does.

    Before Python 3.13, a `TaskGroup` in which something fails leaves its task marked as cancelled.
    """

    async def work() -> T | SystemExit:
        try:
            return await body()
        except SystemExit as error:
            # From a task, it would end the event loop.
            return error

    if isinstance(value := await asyncio.create_task(work()), SystemExit):
        raise value
    return value


async def _in_thread(body: Callable[[], Any]) -> Any:
    """A thread of its own. In a pool, slow calls would queue up others and a stuck one would block exit."""
    done: Future[Any] = Future()

    def work() -> None:
        if done.set_running_or_notify_cancel():
            try:
                done.set_result(body())
            except StopIteration as error:
                # asyncio refuses to carry this one exception.
                done.set_exception(RuntimeError(repr(error)))
            except BaseException as error:
                done.set_exception(error)

    threading.Thread(target=copy_context().run, args=(work,), name="iris-user-code", daemon=True).start()
    return await asyncio.wrap_future(done)


def raise_if_cancelled() -> None:
    """A tool or an adapter may have swallowed the `CancelledError`, or raised something else in its place."""
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError
