"""Conversations."""

from datetime import timedelta, timezone
from typing import Annotated

from fastapi import APIRouter, Query

from iris.exceptions import IrisNotFoundError
from iris.harness import SessionDeletion, SessionSearch, UsageTotal
from iris.message import Message
from iris_hosting.spending import usage_by_day, usage_of_session
from iris_server.bodies import Before, History, Id, Imported, Limit, Renaming, Session
from iris_server.callers import Served

router = APIRouter(tags=["conversations"])


@router.get("/sessions")
async def list_sessions(served: Served, before: Before = None, limit: Limit = 50) -> list[Session]:
    """By their latest run, newest first."""
    return [Session(**dict(one)) for one in await served.runner.list_sessions(before=before, limit=limit)]


@router.get("/search")
async def search_sessions(served: Served, text: str, limit: Limit = 50) -> SessionSearch:
    """The conversations that have these words, newest first."""
    return await served.runner.search_sessions(text, limit=limit)


@router.get("/usage")
async def sum_usage(
    served: Served,
    days: Annotated[int, Query(ge=1, le=92)] = 30,
    utc_offset_minutes: Annotated[int, Query(gt=-1440, lt=1440)] = 0,
) -> list[UsageTotal]:
    """Tokens and cost for each day up to today. A run counts on the day that it began."""
    return await usage_by_day(served.runner, days, timezone(timedelta(minutes=utc_offset_minutes)))


@router.get("/sessions/{session_id}")
async def get_session(served: Served, session_id: Id) -> Session:
    return Session(**dict(await served.runner.get_session(session_id)))


@router.patch("/sessions/{session_id}", status_code=204)
async def rename_session(served: Served, session_id: Id, body: Renaming) -> None:
    await served.runner.rename_session(session_id, body.title)


@router.get("/sessions/{session_id}/usage")
async def sum_session_usage(served: Served, session_id: Id) -> UsageTotal:
    await served.runner.get_session(session_id)
    return await usage_of_session(served.runner, session_id)


@router.get("/sessions/{session_id}/messages")
async def list_messages(
    served: Served,
    session_id: Id,
    after: Annotated[int, Query(ge=0, description="How many have been read so far.")] = 0,
    limit: Limit = 1000,
) -> list[Message]:
    messages = await served.runner.get_messages(session_id, after, limit=limit)
    if not (messages or after or await served.runner.list_runs(session_id, limit=1)):
        raise IrisNotFoundError(f"There is no conversation '{session_id}'.")
    return messages


@router.post("/sessions/{session_id}/import", status_code=201)
async def import_history(served: Served, session_id: Id, body: History) -> Imported:
    """Begin a conversation with a history from elsewhere. It is safe to repeat."""
    event = await served.runner.import_messages(session_id, body.messages)
    return Imported(
        session_id=event.session_id,
        messages=len(event.messages),
        system_messages_left_out=event.system_messages_left_out,
    )


@router.get("/sessions/{session_id}/export")
async def export_history(served: Served, session_id: Id) -> History:
    return History(messages=await served.runner.export_messages(session_id))


@router.delete("/sessions/{session_id}")
async def delete_session(served: Served, session_id: Id) -> SessionDeletion:
    """Erase it for good."""
    return await served.runner.delete_session(session_id)
