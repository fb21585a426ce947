"""An agent's conversations, for an editor's list."""

from collections.abc import AsyncIterator
from pathlib import Path

from acp import schema

from iris.harness import ConfigurationApplied, Run, SessionSummary
from iris_hosting.dispatch import Dispatch

_PAGE = 50


async def sessions_in(
    served: Dispatch, folder: Path | None, cursor: str | None
) -> schema.ListSessionsResponse:
    """Those of other doors too, but no owner's."""
    sessions: list[schema.SessionInfo] = []
    async for session in _all_sessions(served, cursor):
        run = session.latest_run
        workspace = (
            await _workspace(served, run) if run.agent_id == served.agent_id and not run.owner else None
        )
        if workspace and folder in (None, workspace):
            sessions.append(
                schema.SessionInfo(
                    session_id=run.session_id,
                    cwd=str(workspace),
                    title=session.title,
                    updated_at=run.updated_at.isoformat(),
                )
            )
            if len(sessions) == _PAGE:
                return schema.ListSessionsResponse(sessions=sessions, next_cursor=run.run_id)
    return schema.ListSessionsResponse(sessions=sessions)


async def _all_sessions(served: Dispatch, before: str | None) -> AsyncIterator[SessionSummary]:
    while page := await served.runner.list_sessions(before=before, limit=_PAGE):
        for session in page:
            yield session
        before = page[-1].latest_run.run_id


async def _workspace(served: Dispatch, run: Run) -> Path | None:
    # It follows the run's input, which may have been queued first, and its activation.
    events = await served.runner.list_events(run.run_id, limit=4)
    return next(
        (Path(e.configuration.workspace) for e in events if isinstance(e, ConfigurationApplied)), None
    )
