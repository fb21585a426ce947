"""An agent's conversations, for an editor's list."""

from pathlib import Path

from acp import schema

from iris.harness import ConfigurationApplied, Run
from iris_hosting.conversations import latest_runs, title_of
from iris_hosting.dispatch import Dispatch

_PAGE = 50


async def sessions_in(
    served: Dispatch, folder: Path | None, cursor: str | None
) -> schema.ListSessionsResponse:
    """Those of other doors too, but no owner's."""
    sessions: list[schema.SessionInfo] = []
    async for run in latest_runs(served.runner, cursor):
        workspace = (
            await _workspace(served, run) if run.agent_id == served.agent_id and not run.owner else None
        )
        if workspace and folder in (None, workspace):
            title = await title_of(served.runner, run.session_id)
            sessions.append(
                schema.SessionInfo(
                    session_id=run.session_id,
                    cwd=str(workspace),
                    title=title,
                    updated_at=run.updated_at.isoformat(),
                )
            )
            if len(sessions) == _PAGE:
                return schema.ListSessionsResponse(sessions=sessions, next_cursor=run.run_id)
    return schema.ListSessionsResponse(sessions=sessions)


async def _workspace(served: Dispatch, run: Run) -> Path | None:
    # It follows the run's input, which may have been queued first, and its activation.
    events = await served.runner.list_events(run.run_id, limit=4)
    return next(
        (Path(e.configuration.workspace) for e in events if isinstance(e, ConfigurationApplied)), None
    )
