"""The requests under way on one connection: how long each may take, and whose a server's question is."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import Context, ContextVar, copy_context

from mcp import types

from iris_domain.config.mcp_file import McpServer
from iris_domain.ports.tool_servers import Caller
from iris_mcp.forms import DECLINED, put_to
from iris_mcp.wording import was_answered

_CURRENT: "ContextVar[Call | None]" = ContextVar("call", default=None)
_NOT_ASKED = (
    "The server asked a question. It was declined, since it may have been meant for another conversation."
)


class Call:
    """Its clocks stand still while a person is asked."""

    def __init__(self, server: McpServer, caller: Caller | None) -> None:
        self.caller, self.conversation = caller, caller.session_id if caller else None
        self._server, self._now = server, asyncio.get_running_loop().time
        self._ends_at = self._now() + server.longest_call_sec
        self._limit: asyncio.Timeout | None = None
        self._questions: set[asyncio.Task[types.ElicitResult]] = set()
        self._asking_since = 0.0
        # The host's handler sees its own variables, and its logs are not silenced.
        self._context = copy_context()

    @property
    def is_out_of_time(self) -> bool:
        return self._now() >= self._ends_at

    @asynccontextmanager
    async def timed(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(None) as self._limit:
                self._wind()
                yield
        finally:
            self._limit = None
            if questions := list(self._questions):
                for question in questions:
                    question.cancel()
                await asyncio.wait(questions)

    async def on_progress(self, progress: float, total: float | None, message: str | None) -> None:
        self._wind()
        if self.caller and self._limit:
            self.caller.report(progress, total, message)

    async def ask(self, params: types.ElicitRequestParams) -> types.ElicitResult:
        if self.caller is None or self._limit is None:
            return DECLINED
        # A task of its own, so that the call can wait for it to end.
        question = asyncio.create_task(
            put_to(self.caller, self._server.name, params), context=self._context.copy()
        )
        if not self._questions:
            self._asking_since = self._now()
        self._questions.add(question)
        question.add_done_callback(self._answered)
        self._wind()
        try:
            await asyncio.wait([question])
        finally:
            question.cancel()
        return types.ElicitResult(action="cancel") if question.cancelled() else question.result()

    def _answered(self, question: asyncio.Task[types.ElicitResult]) -> None:
        self._questions.discard(question)
        if not self._questions:
            self._ends_at += self._now() - self._asking_since
        self._wind()

    def _wind(self) -> None:
        if self._limit and not self._limit.expired():
            silent_until = min(self._now() + self._server.tool_timeout_sec, self._ends_at)
            self._limit.reschedule(None if self._questions else silent_until)


class Calls:
    """All conversations share the connection, so a question is put only to one that is surely its own."""

    def __init__(self) -> None:
        self.under_way: list[Call] = []
        self.needs_a_fresh_start = False
        """A question was declined because of an abandoned call. Only a new connection is rid of those."""
        self._abandoned: set[str | None] = set()
        self._owners: set[str | None] = set()
        self._origins: dict[types.RequestId, Call] = {}

    @asynccontextmanager
    async def making(self, call: Call) -> AsyncIterator[None]:
        self.under_way.append(call)
        if call.caller and len(self._owners) < 2:
            self._owners.add(call.caller.owner)
        token = _CURRENT.set(call)
        try:
            async with call.timed():
                yield
        except BaseException as error:
            # Unless it answered, the server may still be at work on it. Two are as telling as many.
            if not was_answered(error) and len(self._abandoned) < 2:
                self._abandoned.add(call.conversation)
            raise
        finally:
            _CURRENT.reset(token)
            self.under_way.remove(call)

    def note_origin(self, request_id: types.RequestId, read_in: Context | None) -> None:
        """Over streamable HTTP, a question may come in the response to its call."""
        if call := read_in.get(_CURRENT) if read_in else None:
            self._origins[request_id] = call
        else:
            self._origins.pop(request_id, None)

    async def ask(self, request_id: types.RequestId, params: types.ElicitRequestParams) -> types.ElicitResult:
        # Since 2026 a question is a call's result, and so is handled in that call's task.
        if call := _CURRENT.get() or self._origins.pop(request_id, None):
            return await call.ask(params)
        waiting = {call.conversation for call in self.under_way}
        # A server may ask about a call that it has answered, so any other owner's could be the cause.
        if len(waiting) == 1 and len(self._owners) < 2:
            if self._abandoned <= waiting:
                return await self.under_way[-1].ask(params)
            self.needs_a_fresh_start = True
        for caller in filter(None, (call.caller for call in self.under_way)):
            caller.remark(_NOT_ASKED)
        return DECLINED
