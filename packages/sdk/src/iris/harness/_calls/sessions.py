"""Making and changing conversations."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from iris.harness._calls.base import Assembled
from iris_domain.interactions import Grant
from iris_domain.journal.events import (
    ContextCompacted,
    HistoryImported,
)
from iris_domain.ports.store import RunQuery
from iris_domain.runs import (
    SessionSummary,
)
from iris_runtime.arguments import check_id, check_request, checked
from iris_runtime.compaction.on_request import compact_session
from iris_runtime.sessions.forking import fork_run
from iris_runtime.sessions.grants import withdraw_grants

if TYPE_CHECKING:
    from iris_runtime.features.checklists.markdown import Checklist


class SessionCalls(Assembled):
    async def fork(self, run_id: str) -> str:
        """The `session_id` of a new conversation, whose history ends with this finished run."""
        return await fork_run(self._agent, check_id("run_id", run_id))

    async def import_messages(
        self,
        session_id: str,
        messages: Sequence[Mapping[str, Any]],
        *,
        owner: str | None = None,
        memory_namespace: str | None = None,
    ) -> HistoryImported:
        """Begin a conversation with a history in OpenAI's chat format. The same again changes nothing."""
        from iris_runtime.sessions.importing import import_messages

        request = check_request(
            "", session_id=check_id("session_id", session_id), owner=owner, memory_namespace=memory_namespace
        )
        stored = (await self.service.located(request)).session_id or session_id
        return await import_messages(
            self._agent, stored, messages, owner, memory_namespace, self.service.listeners.publish
        )

    async def rename_session(self, session_id: str, title: str) -> None:
        """With an empty title, its first input gives it one again."""
        from iris_runtime.sessions.titles import rename_session

        await rename_session(
            self._agent, check_id("session_id", session_id), title, self.service.listeners.publish
        )

    async def open_chat(
        self, session_id: str | None = None, *, memory_namespace: str | None = None, new: bool = False
    ) -> str:
        """The latest chat of this agent, workspace and namespace. A named or a `new` one becomes that."""
        from iris_runtime.sessions.chats import open_chat

        check_request("", session_id=session_id, memory_namespace=memory_namespace)
        return await open_chat(self._agent, session_id, memory_namespace, new=new)

    async def list_chats(
        self, *, memory_namespace: str | None = None, limit: int = 50
    ) -> list[SessionSummary]:
        """As `list_sessions`, but only those of this agent, workspace and namespace that have no owner."""
        from iris_runtime.sessions.chats import list_chats

        return await list_chats(self._agent, memory_namespace, checked(RunQuery, limit=limit))

    async def withdraw_grants(self, session_id: str, grant: Grant | None = None) -> list[Grant]:
        """Take back one of `list_grants`, or all. Returns those that were withdrawn."""
        return await withdraw_grants(
            self._agent, check_id("session_id", session_id), grant, self.service.listeners.publish
        )

    async def compact(self, session_id: str) -> ContextCompacted | None:
        """Summarise all but the latest messages now. `None` if there is nothing to summarise."""
        await self.service.get_ready()
        compacted = await compact_session(
            self._agent, check_id("session_id", session_id), self.service.listeners.publish
        )
        await self.service.listeners.settle()
        return compacted

    async def get_checklist(self, session_id: str) -> "Checklist":
        """As its file is now, with any edit by a person."""
        from iris_runtime.features.checklists import Checklists

        return await self.service.agent.feature(Checklists).get(check_id("session_id", session_id))
