"""Who sent a request, as the host's `authenticate` says."""

import inspect
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from iris_server.problems import Refusal

CALLER = "iris.caller"
"""Its key in a request's scope."""


class Caller(NamedTuple):
    owner: str
    """Whose conversations the request may reach."""
    actor: str | None = None
    """Who is recorded as approving, answering or cancelling. By default the owner."""


_Found = tuple[str, str | None] | str | None
Authenticate = Callable[[Request], _Found | Awaitable[_Found]]


async def caller_of(request: Request, authenticate: Authenticate) -> Caller:
    found = (
        authenticate(request)
        if inspect.iscoroutinefunction(authenticate)
        else await run_in_threadpool(authenticate, request)
    )
    found = await found if inspect.isawaitable(found) else found
    owner, actor = found if isinstance(found, tuple) else (found, None)
    if not owner:
        raise Refusal(401, "unauthorized", "Sign in first.", {"WWW-Authenticate": "Bearer"})
    return Caller(owner, actor or owner)
