"""The reads, which need a store and no agent."""

import os
from datetime import datetime
from typing import TYPE_CHECKING, Any, overload

from iris_domain.errors import IrisInputError, IrisNotFoundError
from iris_domain.interactions import Grant
from iris_domain.journal.events import Event
from iris_domain.messages import Artifact, Message
from iris_domain.ports.store import RunQuery, RunRow, Store
from iris_domain.runs import Output, Run, RunPhase, RunResult, SessionSearch, SessionSummary
from iris_runtime.arguments import check_count, check_id, checked
from iris_runtime.journal import reader
from iris_runtime.journal.archive import read_messages
from iris_runtime.journal.opening import open_conversation
from iris_runtime.model.output_types import AnswerType, answer_type, with_typed_output

if TYPE_CHECKING:
    from typing_extensions import TypeForm

    from iris_domain.provenance.reports import RunExplanation, StepExplanation
    from iris_runtime.provenance.spending import Grouping, UsageTotal


class RunReader:
    """Reads what runs have stored. Every `AgentRunner` is one; alone, it needs no configuration."""

    def __init__(self, store: Store) -> None:
        if isinstance(store, str | os.PathLike):
            raise TypeError("RunReader takes a store, such as SQLiteStore(path), not a path.")
        self.__store = store

    @property
    def _store(self) -> Store:
        return self.__store

    async def get_run(self, run_id: str) -> Run:
        return await reader.summarise_run(self._store, await self._find(run_id))

    async def get_result(
        self, run_id: str, *, output_type: "TypeForm[Output] | None" = None
    ) -> RunResult[Output]:
        """The run as it stands, finished or not."""
        run = await reader.read_run(self._store, await self._find(run_id))
        return self._typed(run.result(), answer_type(output_type))

    async def list_runs(
        self,
        session_id: str | None = None,
        phase: RunPhase | str | None = None,
        since: datetime | None = None,
        *,
        before: str | None = None,
        limit: int = 100,
        subagents: bool = False,
        owner: str | None = None,
    ) -> list[Run]:
        """Newest first. For the next page, pass the last run's id as `before`.

        Subagents' runs are left out, unless they are asked for or their conversation is named.
        """
        if phase not in (None, *RunPhase):
            raise IrisInputError(f"phase must be one of: {', '.join(RunPhase)}.")
        query = checked(
            RunQuery, session_id=session_id, phase=phase, since=since, before=before, limit=limit, owner=owner
        )
        return await reader.list_runs(self._store, query, subagents=subagents or session_id is not None)

    async def list_sessions(
        self, *, before: str | None = None, limit: int = 50, owner: str | None = None
    ) -> list[SessionSummary]:
        """By their latest run, newest first. For the next page, pass the last one's run id as `before`."""
        from iris_runtime.sessions.listing import list_sessions

        return await list_sessions(self._store, checked(RunQuery, before=before, limit=limit, owner=owner))

    async def get_session(self, session_id: str) -> SessionSummary:
        """Its title and its latest run. One that has had no run is not found."""
        from iris_runtime.sessions.listing import find_session

        if found := await find_session(self._store, check_id("session_id", session_id)):
            return found
        raise IrisNotFoundError(f"There is no conversation '{session_id}' with a run.")

    async def search_sessions(self, text: str, *, limit: int = 50, owner: str | None = None) -> SessionSearch:
        """Those in whose title, inputs or replies each word of `text` begins a word, newest first."""
        from iris_runtime.sessions.search import search_sessions

        return await search_sessions(self._store, text, checked(RunQuery, limit=limit, owner=owner))

    async def list_events(self, run_id: str, after: int = 0, *, limit: int = 1000) -> list[Event]:
        """In order. For the next page, pass the last event's `sequence` as `after`."""
        check_count("after", after)
        check_count("limit", limit, 1)
        row, events = await self._find(run_id), []
        async for event in reader.read_run_events(self._store, row, after):
            events.append(await reader.with_content(self._store, event))
            if len(events) == limit:
                break
        return events

    async def get_messages(self, session_id: str, after: int = 0, *, limit: int = 1000) -> list[Message]:
        """In order. For the next page, pass the number of messages read so far as `after`."""
        check_count("after", after)
        check_count("limit", limit, 1)
        messages = []
        async for _, message in read_messages(self._store, check_id("session_id", session_id), after):
            messages.append(message)
            if len(messages) == limit:
                break
        return messages

    async def export_messages(self, session_id: str) -> list[dict[str, Any]]:
        """In OpenAI's chat format, with images as data URLs and long results whole."""
        from iris_runtime.sessions.exporting import export_messages

        return await export_messages(self._store, check_id("session_id", session_id))

    async def list_grants(self, session_id: str) -> list[Grant]:
        """What `Approve(always=True)` covers in this conversation."""
        return (await open_conversation(self._store, check_id("session_id", session_id))).grants

    async def sum_usage(self, by: "Grouping" = "day", *, since: datetime | None = None) -> "list[UsageTotal]":
        """Tokens and cost, by `day`, `model` or `conversation`. It reads the whole store."""
        from iris_runtime.provenance.spending import sum_usage

        if by not in ("day", "model", "conversation"):
            raise IrisInputError("by must be one of: day, model, conversation.")
        return await sum_usage(self._store, by, checked(RunQuery, since=since).since)

    async def read_artifact(self, artifact: Artifact) -> bytes:
        return await reader.require_blob(self._store, artifact.digest)

    @overload
    async def explain(self, run_id: str, step: None = None) -> "RunExplanation": ...
    @overload
    async def explain(self, run_id: str, step: int) -> "StepExplanation": ...
    async def explain(self, run_id: str, step: int | None = None) -> "RunExplanation | StepExplanation":
        """A run's timeline, or one step's request (from 0), rebuilt from the store and checked."""
        from iris_runtime.provenance.explain import explain_run, explain_step

        check_id("run_id", run_id)
        if step is None:
            return await explain_run(self._store, run_id)
        check_count("step", step)
        return await explain_step(self._store, run_id, step)

    def _typed(self, result: RunResult, given: AnswerType | None) -> RunResult:
        return with_typed_output(result, given)

    async def _find(self, run_id: str) -> RunRow:
        return await reader.require_run(self._store, check_id("run_id", run_id))
