"""Who sent a request, as the host's `authenticate` says."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Annotated, NamedTuple

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from starlette.types import Scope

from iris_hosting.dispatch import Dispatch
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


def dispatch_of(scope: Scope, dispatch: Dispatch) -> Dispatch:
    return dispatch.for_owner(*caller) if (caller := scope.get(CALLER)) else dispatch


async def _served(request: Request) -> Dispatch:
    return dispatch_of(request.scope, request.app.state.dispatch)


Served = Annotated[Dispatch, Depends(_served)]
