"""MCP's Streamable HTTP, at `/mcp`."""

import asyncio
from typing import TYPE_CHECKING, Any

from starlette.types import Receive, Scope, Send

from iris_hosting.dispatch import Dispatch
from iris_server.callers import CALLER, dispatch_of

if TYPE_CHECKING:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager


class McpRoute:
    """It is set up by its first request, since MCP's SDK is slow to import."""

    def __init__(self, dispatch: Dispatch, max_body_bytes: int) -> None:
        self._dispatch, self._max_body_bytes = dispatch, max_body_bytes
        self._task: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
        from mcp.server.auth.provider import AccessToken

        if self._task is None or self._task.done():
            self._dispatch.require_running()
            self._manager: asyncio.Future[StreamableHTTPSessionManager] = (
                asyncio.get_running_loop().create_future()
            )
            self._task = asyncio.create_task(self._manage())
        if caller := scope.get(CALLER):
            # With it, the SDK keeps a session for the owner who opened it.
            scope = {
                **scope,
                "user": AuthenticatedUser(AccessToken(token="", client_id=caller.owner, scopes=[])),
            }
        await (await asyncio.shield(self._manager)).handle_request(scope, receive, send)

    async def _manage(self) -> None:
        from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

        from iris_mcp_server import mcp_server

        def served(request: Any) -> Dispatch:
            return dispatch_of(request.scope, self._dispatch)

        server = mcp_server(self._dispatch, served, lambda _: "on this server's page, under Needs attention")
        manager = StreamableHTTPSessionManager(server, max_request_body_size=self._max_body_bytes)
        async with manager.run():
            self._manager.set_result(manager)
            await self._dispatch.progress.over.wait()
