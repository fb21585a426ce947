"""For protocols in which a request lasts until the run ends, or needs an answer."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from datetime import UTC, datetime
from secrets import token_hex
from typing import TypeVar

from pydantic import ValidationError

from iris.exceptions import IrisError, IrisInputError, IrisRunStateError
from iris.harness import AgentRunRequest, Event, Response, Run, RunPhase, RunResult
from iris_hosting.dispatch import Dispatch
from iris_hosting.following import follow
from iris_hosting.progress import Fragment

T = TypeVar("T")
Act = Callable[[], Awaitable[object]]
WhereToAnswer = Callable[[RunResult], str]
"""Tells a person who can't be asked here where they can answer."""

_LOOK_EVERY_SECONDS = 1.0


def new_id(prefix: str) -> str:
    return f"{prefix}_{token_hex(12)}"


def new_request(given: object, session_id: str | None, run_id: str, **more: object) -> AgentRunRequest:
    try:
        return AgentRunRequest.model_validate(
            {"input": given, "session_id": session_id, "run_id": run_id, **more}
        )
    except ValidationError as error:
        problem = error.errors()[0]
        raise IrisInputError(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}.") from None


async def turn(
    served: Dispatch, run_id: str, act: Act | None = None, after: int = 0, *, cancels: bool = True
) -> AsyncGenerator[Event | Fragment, None]:
    """Do `act`, and follow the run until it rests. Leaving sooner cancels a run that `act` set to work."""

    async def rests() -> bool:
        if served.progress.draft(run_id):
            return False
        run = await served.runner.get_run(run_id)
        return run.phase in (RunPhase.WAITING, RunPhase.TERMINAL) or await served.is_stalled(run)

    with served.progress.follower(run_id) as follower:
        acting = asyncio.ensure_future(act()) if act else None
        try:
            if acting:
                await asyncio.shield(acting)
            async with aclosing(follow(served, follower, run_id, after, rests)) as batches:
                async for batch in batches:
                    for item in batch:
                        yield item
            await served.raise_if_dropped(run_id)
        except (asyncio.CancelledError, GeneratorExit):
            if acting and cancels:
                served.spawn(_cancel_if_at_work(served, run_id, acting))
            raise


async def _cancel_if_at_work(served: Dispatch, run_id: str, acting: Awaitable[object]) -> None:
    """One that waits stays, so that an approval outlives the connection."""
    with suppress(IrisError):
        await acting
        if not served.is_stopping and (await served.runner.get_run(run_id)).phase is not RunPhase.WAITING:
            await served.cancel(run_id, "the client stopped it, or went away")


async def answer(served: Dispatch, run_id: str, responses: dict[str, Response]) -> None:
    """An answer that another has given meanwhile stands."""
    await served.require_own(run_id)
    # The first lets the run go on, so it is given last.
    for asked in reversed((await served.runner.get_result(run_id)).pending_interactions):
        if response := responses.get(asked.interaction_id):
            try:
                await served.resume(run_id, asked.interaction_id, response)
            except IrisRunStateError:
                if await is_open(served, run_id, asked.interaction_id):
                    raise


async def last_sequence(served: Dispatch, run_id: str) -> int:
    after = 0
    while events := await served.runner.list_events(run_id, after):
        after = events[-1].sequence
    return after


async def is_open(served: Dispatch, run_id: str, interaction_id: str) -> bool:
    result = await served.runner.get_result(run_id)
    return any(asked.interaction_id == interaction_id for asked in result.pending_interactions)


async def while_open(served: Dispatch, run_id: str, interaction_id: str, asking: Awaitable[T]) -> T | None:
    """`None` if it is answered elsewhere first. The question is then withdrawn."""
    task = asyncio.ensure_future(asking)
    try:
        while not (await asyncio.wait([task], timeout=_LOOK_EVERY_SECONDS))[0]:
            if not await is_open(served, run_id, interaction_id):
                return None
        return task.result()
    finally:
        task.cancel()


async def unfinished_run(served: Dispatch, session_id: str) -> Run | None:
    """The one that new input must wait for. One that a crash left is ended, as no client can recover it."""
    run = await served.latest_run(session_id)
    if run is None or run.phase is RunPhase.TERMINAL:
        return None
    await served.require_own(run.run_id)
    if run.phase is RunPhase.ACTIVE and await served.is_stalled(run):
        await served.cancel(run.run_id, "its process died, and the conversation went on")
        return None
    pending = (await served.runner.get_result(run.run_id)).pending_interactions
    has_expired = any(asked.expires_at and asked.expires_at <= datetime.now(UTC) for asked in pending)
    if has_expired or (run.phase is RunPhase.QUEUED and await served.is_stalled(run)):
        await served.recover(run.run_id)
    return run


def why_unfinished(result: RunResult) -> str:
    return (
        result.error.message
        if result.error
        else f"Run '{result.run.run_id}' is {result.run.phase}, and not done."
    )
