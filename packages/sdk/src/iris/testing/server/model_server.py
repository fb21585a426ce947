"""The loopback server."""

import asyncio
import inspect
import socket
import threading
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from typing import Self

from aiohttp import web

from iris.testing.script import Reply, Script, to_model_reply
from iris.testing.server.anthropic import check_messages_history, render_messages
from iris.testing.server.history import InvalidHistoryError, check_chat_history, check_responses_history
from iris.testing.server.http_reply import HttpReply, send
from iris.testing.server.rendering import render_chat, render_responses
from iris.testing.server.vendors import RULES, Rules
from iris_domain.errors import IrisModelError, describe_exception
from iris_domain.model.reply import ModelReply
from iris_wire.fields import JsonObject, parse_object

Answer = Reply | HttpReply
Step = Answer | Callable[[JsonObject], Answer | Awaitable[Answer]]

_ROUTES = {
    "/chat/completions": (check_chat_history, render_chat),
    "/responses": (check_responses_history, render_responses),
    "/messages": (check_messages_history, render_messages),
}
_MAX_REQUEST_BYTES = 1 << 30


class ModelServer:
    """Answers each request with its next step, in Chat Completions, Responses or Messages, streamed or not.

    A step is text, a `call(...)`, a list of those, a `ModelReply`, an `HttpReply`, or a function of the
    request's JSON, sync or async. An invalid history gets HTTP 400 and uses no step. Other paths, such as
    another vendor's, can be answered with an `HttpReply`. With a `vendor`, it keeps that one's rules too.

    It runs on a thread of its own, within a `with` block. Functions run on that thread, so one that
    waits should be async. What one raises is raised again when the block ends.
    """

    url: str
    """The base URL, which ends in `/v1`."""

    def __init__(self, *steps: Step, vendor: str = "openai") -> None:
        if vendor not in RULES:
            raise ValueError(f"vendor must be one of: {', '.join(RULES)}.")
        self._script, self._rules = Script(steps), RULES[vendor]()
        self.max_request_bytes = self._rules.most_bytes
        """A larger request gets HTTP 413."""
        self._failure: Exception | None = None
        self.requests: list[JsonObject] = []
        self.paths: list[str] = []
        """With the query, if there is one."""
        self.headers: list[Mapping[str, str]] = []
        """Names are looked up in any case."""

    def add(self, *steps: Step) -> None:
        self._script.extend(steps)

    def __enter__(self) -> Self:
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        self._stop: Future[None] = Future()
        # Listening has begun, so a client that comes before the thread is ready only waits.
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(listener)], daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set_result(None)
        self._thread.join()
        if self._failure:
            raise self._failure

    async def _serve(self, listener: socket.socket) -> None:
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        loop = asyncio.get_running_loop()
        accepting = await loop.create_server(server, sock=listener, backlog=4096)
        await asyncio.wrap_future(self._stop)
        accepting.close()
        for connection in server.connections:
            if connection.transport:
                connection.transport.abort()
        await asyncio.sleep(0)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        data = await request.clone(client_max_size=_MAX_REQUEST_BYTES).read()
        body = parse_object(data) or {}
        self.paths.append(request.raw_path)
        self.headers.append(request.headers)
        self.requests.append(body)
        try:
            fits = len(data) <= self.max_request_bytes
            reply = (
                await self._answer(request.path, body)
                if fits
                else _refusal(413, "Request exceeds the maximum size")
            )
        except (InvalidHistoryError, IrisModelError) as error:
            reply = _refusal(400, str(error))
        except Exception as error:
            self._failure = self._failure or error
            reply = _refusal(400, describe_exception(error))
        return await send(reply, request)

    async def _answer(self, path: str, body: JsonObject) -> HttpReply:
        check, render = next((route for end, route in _ROUTES.items() if path.endswith(end)), (None, None))
        if check:
            check(body)
            self._rules.check(body)
        step = self._script.next()
        pending = step(body) if callable(step) else step
        answer = await pending if inspect.isawaitable(pending) else pending
        if isinstance(answer, HttpReply):
            return answer
        if not render:
            return _refusal(404, f"{path} can only be answered with an HttpReply.")
        reply = answer if isinstance(answer, ModelReply) else _with_ids(to_model_reply(answer), self._rules)
        reply, extras = self._rules.amend(reply, body)
        return render(reply, body, extras)


def _with_ids(reply: ModelReply, rules: Rules) -> ModelReply:
    calls = tuple(call.model_copy(update={"id": call.id or rules.call_id()}) for call in reply.tool_calls)
    return reply.model_copy(update={"tool_calls": calls})


def _refusal(status: int, message: str) -> HttpReply:
    return HttpReply(status=status, body={"error": {"type": "invalid_request_error", "message": message}})
