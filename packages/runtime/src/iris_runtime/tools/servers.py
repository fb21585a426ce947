"""What an MCP server may do in the course of a run: change its tools, report progress, and ask the person."""

import asyncio
import math
from typing import Any

from iris_domain.errors import IrisLeaseError, IrisStoreError, IrisToolError
from iris_domain.journal.events import ElicitationRequested, ElicitationResolved, ToolsChanged
from iris_domain.ports.tool_servers import CompleteForm, ToolServers
from iris_domain.tool_servers import Elicitation, ElicitationHandler, ElicitationReply, ToolProgress
from iris_domain.tools import ToolResult
from iris_runtime.agent import Agent
from iris_runtime.ids import new_id
from iris_runtime.journal.run_journal import Journal
from iris_runtime.log import log_failure
from iris_runtime.runs.host import Host
from iris_runtime.tools.admission import Admitted
from iris_runtime.tools.open_questions import OpenQuestions, completed
from iris_threads import call_user_code

ANSWER_SECONDS = 300.0
MAX_QUESTIONS, MAX_ATTEMPTS = 20, 3
REPORT_EVERY_SECONDS = 0.25
_MESSAGE_CHARS = 500


async def adopt_tools(agent: Agent, journal: Journal) -> None:
    """All runs share the tools, so each records what is new to itself."""
    if agent.toolbox.servers is None:
        return
    await agent.toolbox.servers.refresh()
    agent.toolbox.follow_servers()
    before, now = journal.catalog, agent.toolbox.catalog
    if before is not None and before != now:
        old, new = ({tool.name: tool for tool in catalog.tools} for catalog in (before, now))
        changed = ToolsChanged(
            added=tuple(tool for name, tool in new.items() if name not in old),
            changed=tuple(tool for name, tool in new.items() if old.get(name, tool) != tool),
            removed=tuple(name for name in old if name not in new),
            instructions_changed=before.instructions != now.instructions,
        )
        journal.stage(agent.cleaner.value(changed))
    journal.catalog = now


class ServerCall:
    """A `Caller`. The call is in flight, so its questions can't wait in the store as an approval does."""

    def __init__(self, agent: Agent, journal: Journal, host: Host, admitted: Admitted) -> None:
        self._agent, self._journal, self._host, self._admitted = agent, journal, host, admitted
        self.session_id, self.owner = journal.session_id, journal.run.started.owner
        self._remarks: dict[str, None] = {}
        self._questions = 0
        self._unshown: ToolProgress | None = None
        self._next_report: asyncio.TimerHandle | None = None

    async def run(self, servers: ToolServers) -> ToolResult:
        try:
            result = await servers.call_for(self, self._admitted.call.name, self._admitted.arguments)
        except IrisToolError as error:
            result = ToolResult(text=str(error), is_error=True)
        finally:
            if self._next_report:
                self._next_report.cancel()
        # First, since a long result loses its end.
        return result.model_copy(update={"text": "\n".join([*self._remarks, result.text])})

    def remark(self, text: str) -> None:
        self._remarks[f"[{text}]"] = None

    def report(self, progress: float, total: float | None, message: str | None) -> None:
        if self._host.progress and math.isfinite(progress):
            self._unshown = ToolProgress(
                call_id=self._admitted.call.call_id,
                tool_name=self._admitted.call.name,
                progress=progress,
                total=total if total and math.isfinite(total) else None,
                message=message and self._agent.cleaner.text(message)[:_MESSAGE_CHARS],
            )
            if self._next_report is None:
                self._show()

    def _show(self) -> None:
        """Of a flood of reports, only the latest at each tick."""
        latest, self._unshown, self._next_report = self._unshown, None, None
        if latest and self._host.progress:
            self._next_report = asyncio.get_running_loop().call_later(REPORT_EVERY_SECONDS, self._show)
            self._host.progress(latest)

    async def ask(self, question: Elicitation, complete: CompleteForm) -> ElicitationReply:
        self._questions += 1
        if self._questions > MAX_QUESTIONS:
            self.remark(f"The server asked more than {MAX_QUESTIONS} questions. The rest were declined.")
            return ElicitationReply(action="decline")
        journal, clean = self._journal, self._agent.cleaner.value
        ids: dict[str, Any] = {"elicitation_id": new_id("eli"), "call_id": self._admitted.call.call_id}
        question = clean(question.model_copy(update={"parent_run_id": journal.run.started.parent_run_id}))

        def resolve(reply: ElicitationReply, reason: str | None) -> None:
            if reason:
                self.remark(f"The server's question for the user got no answer: {reason}.")
            journal.stage(ElicitationResolved(**ids, reply=clean(reply), reason=reason))

        async with journal.asking:
            asked = ElicitationRequested(**ids, elicitation=question)
            journal.stage(asked := journal.stamped(asked, journal.conversation.version + 1))
            try:
                await journal.commit()
                reply, reason = await self._answer(asked, complete)
                resolve(reply, reason)
                # The server may act on it at once.
                await journal.commit()
            except (IrisStoreError, IrisLeaseError):
                # The run's next commit meets the same error.
                resolve(reply := ElicitationReply(action="cancel"), "it could not be recorded")
            except asyncio.CancelledError:
                resolve(ElicitationReply(action="cancel"), "the server stopped waiting, or the call ended")
                raise
        return reply

    async def _answer(
        self, asked: ElicitationRequested, complete: CompleteForm
    ) -> tuple[ElicitationReply, str | None]:
        """With the reason, if it is not the person's own."""
        if (handler := self._agent.elicitation_handler) is None:
            return ElicitationReply(action="decline"), "nobody can be asked here"
        seconds = self._journal.run.started.limits.interaction_timeout_seconds or ANSWER_SECONDS
        limit = asyncio.timeout(seconds)
        try:
            async with limit:
                if not isinstance(handler, OpenQuestions):
                    return await self._fitting_answer(handler, asked.elicitation, complete)
                reply = None if self._host.is_pausing() else await handler.wait(asked, self.owner, complete)
                return (reply, None) if reply else (ElicitationReply(action="cancel"), "the host is stopping")
        except Exception as error:
            if limit.expired():
                return ElicitationReply(action="cancel"), f"nobody answered within {seconds:g} s"
            log_failure("The elicitation handler failed", error, self._agent.cleaner)
            return ElicitationReply(action="cancel"), "the host failed to ask it"

    async def _fitting_answer(
        self, handler: ElicitationHandler, question: Elicitation, complete: CompleteForm
    ) -> tuple[ElicitationReply, str | None]:
        for _ in range(MAX_ATTEMPTS):
            reply = await call_user_code(handler, question.model_copy(deep=True), self._admitted.context)
            if not isinstance(reply, ElicitationReply):
                raise TypeError(f"it returned {type(reply).__name__}, not an ElicitationReply")
            try:
                return completed(reply, complete), None
            except ValueError as problem:
                question = question.model_copy(update={"problem": str(problem)})
        return ElicitationReply(action="cancel"), "the answers did not fit the form"
