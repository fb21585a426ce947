"""Conversations."""

from typing import Annotated

from fastapi import APIRouter, Query

from iris.exceptions import IrisNotFoundError
from iris.harness import SessionDeletion
from iris.message import Message
from iris_server.bodies import Before, History, Id, Imported, Limit, Session
from iris_server.callers import Served

router = APIRouter(tags=["conversations"])


@router.get("/sessions")
async def list_sessions(served: Served, before: Before = None, limit: Limit = 50) -> list[Session]:
    """By their latest run, newest first."""
    return [Session(**dict(one)) for one in await served.runner.list_sessions(before=before, limit=limit)]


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
