"""Conversations, for a list."""

from collections.abc import AsyncIterator

from iris.harness import AgentRunner, OwnerView, Run

_TITLE_CHARS, _PAGE = 80, 50


async def latest_runs(reader: AgentRunner | OwnerView, before: str | None = None) -> AsyncIterator[Run]:
    """The latest of each conversation, newest first."""
    seen = set[str]()
    while runs := await reader.list_runs(before=before, limit=_PAGE):
        for run in runs:
            if run.session_id not in seen:
                seen.add(run.session_id)
                if [one.run_id for one in await reader.list_runs(run.session_id, limit=1)] == [run.run_id]:
                    yield run
        before = runs[-1].run_id


async def title_of(reader: AgentRunner | OwnerView, session_id: str) -> str:
    first = "".join(message.text for message in await reader.get_messages(session_id, limit=1))
    return " ".join(first[: _TITLE_CHARS * 4].split())[:_TITLE_CHARS]
