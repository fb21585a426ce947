"""Conversations, by their latest run."""

from collections.abc import AsyncIterator, Callable

from iris_domain.ports.store import RunQuery, Store
from iris_domain.runs import Run, SessionSummary
from iris_runtime.journal.reader import read_rows, require_run, summarise_run
from iris_runtime.sessions.titles import title_of


async def list_sessions(
    store: Store, query: RunQuery, is_wanted: Callable[[Run], bool] = lambda _: True
) -> list[SessionSummary]:
    """Subagents' are left out."""
    if query.before is not None:
        await require_run(store, query.before)
    found: list[SessionSummary] = []
    async for run in latest_runs(store, query):
        if run.parent_run_id is None and is_wanted(run):
            found.append(await _summary(store, run))
        if len(found) == query.limit:
            break
    return found


async def find_session(store: Store, session_id: str) -> SessionSummary | None:
    for row in await store.list_runs(RunQuery(session_id=session_id, limit=1)):
        return await _summary(store, await summarise_run(store, row))
    return None


async def latest_runs(store: Store, query: RunQuery) -> AsyncIterator[Run]:
    seen = set()
    async for row in read_rows(store, query.model_copy(update={"limit": max(query.limit, 100)})):
        if row.session_id not in seen:
            seen.add(row.session_id)
            # An earlier page may have had a later run of it.
            own = RunQuery(session_id=row.session_id, limit=1)
            if query.before is None or [r.run_id for r in await store.list_runs(own)] == [row.run_id]:
                yield await summarise_run(store, row)


async def _summary(store: Store, run: Run) -> SessionSummary:
    return SessionSummary(
        session_id=run.session_id, title=await title_of(store, run.session_id), latest_run=run
    )
