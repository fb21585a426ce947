"""Conversations, by their latest run."""

from collections.abc import AsyncIterator, Callable

from iris_domain.ports.store import RunQuery, Store
from iris_domain.runs import Run, SessionSummary
from iris_runtime.journal.archive import read_messages
from iris_runtime.journal.reader import read_rows, require_run, summarise_run

_TITLE_CHARS = 80


async def list_sessions(
    store: Store, query: RunQuery, is_wanted: Callable[[Run], bool] = lambda _: True
) -> list[SessionSummary]:
    """Subagents' are left out."""
    if query.before is not None:
        await require_run(store, query.before)
    found: list[SessionSummary] = []
    async for run in _latest_runs(store, query):
        if run.parent_run_id is None and is_wanted(run):
            title = await _title(store, run.session_id)
            found.append(SessionSummary(session_id=run.session_id, title=title, latest_run=run))
        if len(found) == query.limit:
            break
    return found


async def _latest_runs(store: Store, query: RunQuery) -> AsyncIterator[Run]:
    seen = set()
    async for row in read_rows(store, query.model_copy(update={"limit": max(query.limit, 100)})):
        if row.session_id not in seen:
            seen.add(row.session_id)
            # An earlier page may have had a later run of it.
            own = RunQuery(session_id=row.session_id, limit=1)
            if query.before is None or [r.run_id for r in await store.list_runs(own)] == [row.run_id]:
                yield await summarise_run(store, row)


async def _title(store: Store, session_id: str) -> str:
    async for _, message in read_messages(store, session_id):
        return " ".join(message.text[: _TITLE_CHARS * 4].split())[:_TITLE_CHARS]
    return ""
