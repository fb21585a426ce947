"""One connection to a server. One task of its own opens it, holds it and closes it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import Context
from typing import TypeVar

import anyio
from mcp import Client, MCPError, types
from mcp.client.context import ClientRequestContext
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.shared.exceptions import ConnectionClosedError

from iris_domain.cleaning import Cleaner
from iris_domain.config.mcp_file import McpServer
from iris_domain.ports.tool_servers import Caller
from iris_mcp.calls import Call, Calls
from iris_mcp.failures import CallFailed, CallNotRun, ServerUnavailable
from iris_mcp.http import Delivery, sse_streams, streamable_streams, tracked_delivery
from iris_mcp.listing import CHANGES, Listing, listen_for_changes, read_listing
from iris_mcp.login import Login
from iris_mcp.process import ServerProcess
from iris_mcp.quiet import install_log_filters, unlogged
from iris_mcp.session import Transport, client_over
from iris_mcp.wording import cause_of, first_cause, was_answered

T = TypeVar("T")
Request = Callable[[Client, Call], Awaitable[T]]

_OUTCOME_UNKNOWN = "The call may have taken effect."
# What a server that speaks only SSE answers to a POST.
_NOT_STREAMABLE = (400, 404, 405)
_MAX_CAUSE_CHARS = 4000
_PROBE_SECONDS = 5.0
_log = logging.getLogger("iris")


class Connection:
    def __init__(self, server: McpServer, login: Login | None, cleaner: Cleaner) -> None:
        self.listing: Listing | None = None
        self.is_stale = False
        """The server has said that the listing changed."""
        self._server, self._process = server, ServerProcess(server)
        self._login, self._cleaner = login, cleaner
        self._client: Client | None = None
        self._failure = "was closed before it was ready."
        self._settled = asyncio.Event()
        self._retired, self._calls = False, Calls()
        self._heard = self._silences = 0
        # Not `Task.cancel`, which would cut short the SDK's wait for its process to end.
        self._life = anyio.CancelScope()
        install_log_filters()
        self._task = asyncio.create_task(self._live(), name=f"iris-mcp:{server.name}")
        self._task.add_done_callback(lambda _: self._settled.set())

    @property
    def closed(self) -> bool:
        return self._task.done()

    @property
    def usable(self) -> bool:
        """Open, or still opening."""
        has_exited = self._client is not None and self._process.exit_code is not None
        return not (self._retired or self.closed or has_exited)

    async def opened(self) -> None:
        await self._settled.wait()
        if self._client is None:
            raise ServerUnavailable(self._failure + self._process.last_words())

    async def request(self, request: Request[T], caller: Caller | None) -> T:
        if self._client is None or not self.usable:
            raise CallNotRun("ended the connection." + self._process.last_words())
        call = Call(self._server, caller)
        try:
            with unlogged(), tracked_delivery() as delivery:
                async with self._calls.making(call):
                    result = await request(self._client, call)
            self._silences = 0
            return result
        except TimeoutError:
            raise await self._timed_out(self._client, call) from None
        except Exception as error:
            raise await self._explained(error, delivery) from None
        finally:
            if self._retired or self._calls.needs_a_fresh_start:
                self.retire()

    async def current_listing(self) -> Listing:
        """The last one that could be read."""
        assert self._client is not None and self.listing is not None
        was_stale, self.is_stale = self.is_stale, False
        if was_stale and self.usable:
            try:
                with unlogged(), tracked_delivery() as delivery:
                    async with asyncio.timeout(self._server.startup_timeout_sec):
                        self.listing = await read_listing(self._client)
            except asyncio.CancelledError:
                self.is_stale = True
                raise
            except Exception as error:
                cause = self._cause(error, delivery)
                _log.warning("The MCP server %r keeps its old list of tools: %r", self._server.name, cause)
        return self.listing

    def retire(self) -> None:
        """Closes after the calls under way, so that each still learns whether it ran."""
        self._retired = True
        if not self._calls.under_way:
            self._life.cancel()

    async def aclose(self) -> None:
        self._abort()
        if not self.closed:
            await asyncio.wait([self._task])

    def _abort(self) -> None:
        self._retired = True
        self._life.cancel()

    async def _timed_out(self, client: Client, call: Call) -> CallFailed:
        server = self._server
        if call.is_out_of_time:
            cause = f"did not finish within {server.longest_call_sec:g} s (tool_total_timeout_sec)."
        else:
            cause = f"did not answer within {server.tool_timeout_sec:g} s (tool_timeout_sec)."
            if server.transport == "stdio" and await self._hangs(client):
                cause += " It hangs, so it is started again for the next call, without what it had in memory."
                self.retire()
                if not self._calls.under_way:
                    # It may hold a lock or a port that the next one needs.
                    await self.aclose()
        return CallFailed(f"{cause} {_OUTCOME_UNKNOWN}{self._process.last_words()}")

    async def _hangs(self, client: Client) -> bool:
        """One slow call is no reason to lose a server's state. Two in a row are, or total silence."""
        self._silences += 1
        heard = self._heard
        if self._silences < 2:
            # Unlike a ping, this is in every version of the protocol.
            with unlogged(), suppress(Exception):
                await asyncio.wait_for(
                    client.list_tools(), min(self._server.tool_timeout_sec, _PROBE_SECONDS)
                )
        return self._heard == heard

    async def _explained(self, error: Exception, delivery: Delivery) -> Exception:
        if isinstance(error, ConnectionClosedError) and self._server.transport == "stdio":
            # Its exit code and last output are known only then.
            await self.aclose()
        cause = self._cause(error, delivery)
        if isinstance(error, AuthorizationRequiredError):
            # The model can't log in, and may not pass this on.
            _log.warning("The MCP server %r %s", self._server.name, cause)
        if delivery.never_ran and isinstance(error, OAuthError):
            return ServerUnavailable(cause)
        if delivery.never_ran:
            self._retired = True
            return CallNotRun(cause)
        if was_answered(error) and (delivery.status or 0) < 500:
            self._silences = 0
            return CallFailed(cause)
        return CallFailed(f"{cause} {_OUTCOME_UNKNOWN}{self._process.last_words()}")

    def _cause(self, error: BaseException, delivery: Delivery) -> str:
        if self._login and isinstance(error, OAuthError):
            cause = self._login.explain(error)
        else:
            cause = cause_of(error, self._server, delivery, self._process.exit_code)
        return self._cleaner.text(cause)[:_MAX_CAUSE_CHARS].rstrip(". \n") + "."

    async def _live(self) -> None:
        seconds = self._server.startup_timeout_sec
        with unlogged(), self._life, anyio.move_on_after(seconds) as startup:
            await self._try_each_dialect(startup)
        if startup.cancel_called:
            self._failure = f"was not ready within {seconds:g} s (startup_timeout_sec)."

    async def _try_each_dialect(self, startup: anyio.CancelScope) -> None:
        """The handshake comes first, since older servers exit or stall at the newer way to start."""
        error, delivery = await self._serve(self._server.transport, "legacy", startup)
        if error is None:
            return
        self._failure = self._cause(error, delivery)
        has_answered = isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError)
        if has_answered and delivery.status in (None, *_NOT_STREAMABLE):
            await self._serve(self._server.transport, "auto", startup)
        if self._client is None and self._server.transport == "http" and delivery.status in _NOT_STREAMABLE:
            error, delivery = await self._serve("sse", "legacy", startup)
            if isinstance(error, OAuthError):
                self._failure = self._cause(error, delivery)

    async def _serve(
        self, transport: str, mode: str, startup: anyio.CancelScope
    ) -> tuple[BaseException | None, Delivery]:
        """Returns, with the reason, only if the connection can't be opened. Otherwise it is cancelled."""
        with tracked_delivery() as delivery:
            try:
                if self._login and self._login.is_unattended:
                    await self._login.issuer()
                async with client_over(self._transport(transport), mode, self) as client:
                    self.listing = await read_listing(client)
                    startup.deadline = float("inf")
                    self._client = client
                    self._settled.set()
                    await listen_for_changes(client, self._on_change)
            except Exception as error:
                return (None if self._client else first_cause(error)), delivery
        return None, delivery

    def _transport(self, kind: str) -> Transport:
        if kind == "stdio":
            return self._process.streams()
        auth = self._login.auth if self._login else None
        if kind == "sse":
            return sse_streams(self._server, auth, self._on_broken)
        return streamable_streams(self._server, auth)

    def _on_broken(self, delivery: Delivery) -> None:
        self._failure = f"{delivery.trouble}."
        self._abort()

    def _on_change(self) -> None:
        self.is_stale = True

    def on_message(self, message: types.JSONRPCMessage, read_in: Context | None) -> None:
        self._heard += 1
        if isinstance(message, types.JSONRPCNotification) and message.method in CHANGES:
            self._on_change()
        elif isinstance(message, types.JSONRPCRequest) and message.method == "elicitation/create":
            self._calls.note_origin(message.id, read_in)

    async def on_question(
        self, context: ClientRequestContext, params: types.ElicitRequestParams
    ) -> types.ElicitResult:
        return await self._calls.ask(context.request_id, params)

    def on_end(self) -> None:
        # While it opens, the handshake fails by itself, with a better reason.
        if self._client is not None:
            self.retire()
