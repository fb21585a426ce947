"""The HTTP transport under LiteLLM, for one attempt.

LiteLLM rewrites statuses and bodies, follows redirects, tries again by itself, and fills in finish
reasons and call ids. Here, what the server really said is still to be had.
"""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import UTC, datetime

import httpx

from iris_domain.errors import IrisModelError, describe_exception
from iris_domain.model.endpoint import ModelEndpoint
from iris_domain.model.reply import FinishReason, ModelReply
from iris_litellm.connections import TIMEOUT
from iris_wire import failures
from iris_wire.body import encode, merge_fields
from iris_wire.decoder import BodyDecoder
from iris_wire.endings import finish_reason
from iris_wire.fields import JsonObject, parse_object
from iris_wire.headers import configured_headers, json_headers
from iris_wire.limits import CONNECT_SECONDS, DRAIN_SECONDS, MAX_ERROR_BYTES, MAX_EVENT_BYTES
from iris_wire.reader import ReplyReader

NO_KEY = "iris-has-no-key"
"""Given to LiteLLM in place of no key, which it would look for in the environment."""
_FINISH = re.compile(rb'"(?:finishReason|stop_reason)"\s*:\s*"(\w{1,60})"')


class Answered(BaseException):
    """Carries a reply past LiteLLM, which has nothing to translate in it and catches any `Exception`."""

    def __init__(self, reply: ModelReply) -> None:
        self.reply = reply


class Exchange(httpx.AsyncBaseTransport):
    """With a `decoder` it reads the reply and raises `Answered`. Without one it hands LiteLLM the body."""

    def __init__(
        self,
        endpoint: ModelEndpoint,
        connections: httpx.AsyncClient,
        extra_body: JsonObject,
        reader: ReplyReader,
        decoder: BodyDecoder | None,
    ) -> None:
        self._endpoint = endpoint
        self._connections = connections
        self._extra_body = extra_body
        self._reader, self._decoder = reader, decoder
        self._response: httpx.Response | None = None
        self.failure: Exception | None = None
        self._finish = ""

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if self.failure:
            raise self.failure
        try:
            response = self._response = await self._send(await self._amended(request))
            if response.status_code >= 300:
                raise await self._refusal(response)
            if self._decoder:
                raise Answered(await self._decode(response, self._decoder))
            kind = {"content-type": response.headers.get("content-type", "application/json")}
            return httpx.Response(200, headers=kind, content=self._relay(response))
        except Exception as error:
            self.failure = error
            raise

    def judged(self, reply: ModelReply) -> ModelReply:
        """By the vendor's own finish reason. LiteLLM makes `stop` of one that it doesn't know."""
        reason = finish_reason(self._endpoint, self._finish or "stop")
        return reply if reason is FinishReason.STOP else reply.model_copy(update={"finish_reason": reason})

    async def aclose(self) -> None:
        if self._response:
            await self._response.aclose()

    async def _amended(self, request: httpx.Request) -> httpx.Request:
        body = await request.aread()
        fields = (parse_object(body) or {}) if self._extra_body else {}
        if (merged := merge_fields(fields, self._extra_body)) != fields:
            body = encode({name: value for name, value in merged.items() if value is not None})
        url = request.url
        if url.params.get("key") == NO_KEY:
            url = url.copy_remove_param("key")
        if query := httpx.URL(self._endpoint.base_url or "").params:
            url = url.copy_merge_params(query)
        limits = {"timeout": TIMEOUT.as_dict()}
        headers = self._headers(request)
        return httpx.Request(request.method, url, headers=headers, content=body, extensions=limits)

    def _headers(self, request: httpx.Request) -> dict[str, str]:
        if self._endpoint.litellm_provider == "openai" and self._endpoint.base_url:
            # OpenAI's SDK adds headers from the environment, which were not meant for this server.
            return json_headers(self._endpoint)
        headers = {name: value for name, value in request.headers.items() if NO_KEY not in value}
        headers.pop("content-length", None)
        configured = configured_headers(self._endpoint)
        if "anthropic-beta" in headers and "anthropic-beta" in configured:
            betas = f"{headers['anthropic-beta']},{configured['anthropic-beta']}".replace(" ", "").split(",")
            configured["anthropic-beta"] = ",".join(dict.fromkeys(betas))
        return headers | configured

    async def _send(self, request: httpx.Request) -> httpx.Response:
        try:
            return await self._connections.send(request, stream=True)
        except httpx.ConnectTimeout:
            raise failures.unreachable(self._endpoint, f"no connection within {CONNECT_SECONDS} s") from None
        except httpx.TimeoutException:
            raise failures.timed_out(self._endpoint) from None
        except (httpx.LocalProtocolError, httpx.UnsupportedProtocol):
            # Its text would quote the header, which may be a key.
            raise failures.unsendable(self._endpoint, "a header or the URL is not valid") from None
        except httpx.HTTPError as error:
            raise failures.unreachable(self._endpoint, describe_exception(error)) from None

    async def _refusal(self, response: httpx.Response) -> IrisModelError:
        body = b""
        with suppress(httpx.HTTPError):
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) >= MAX_ERROR_BYTES:
                    break
        now = datetime.now(UTC)
        return failures.status_error(self._endpoint, response.status_code, response.headers, body, now=now)

    async def _decode(self, response: httpx.Response, decoder: BodyDecoder) -> ModelReply:
        chunks = response.aiter_bytes()
        try:
            while not decoder.reader.closed and (chunk := await anext(chunks, None)) is not None:
                decoder.feed(chunk)
        except httpx.HTTPError as error:
            if not decoder.reader.finished:
                raise self._broken(error) from None
        with suppress(TimeoutError, httpx.HTTPError):
            async with asyncio.timeout(DRAIN_SECONDS):
                await anext(chunks, None)
        return decoder.reply()

    async def _relay(self, response: httpx.Response) -> AsyncIterator[bytes]:
        tail, size, unread = b"", 0, 0
        try:
            async for chunk in response.aiter_bytes():
                # LiteLLM holds on to a body, or to an event, until it is whole.
                size, unread = self._reader.size, len(chunk) + (unread if size == self._reader.size else 0)
                if unread > MAX_EVENT_BYTES:
                    cause = f"it is larger than {MAX_EVENT_BYTES} bytes"
                    self.failure = failures.invalid_reply(self._endpoint, cause)
                    raise self.failure
                for found in _FINISH.findall(tail := tail[-100:] + chunk):
                    self._finish = found.decode()
                yield chunk
        except httpx.HTTPError as error:
            self.failure = self._broken(error)
            raise

    def _broken(self, error: httpx.HTTPError) -> IrisModelError:
        if isinstance(error, httpx.TimeoutException):
            return failures.timed_out(self._endpoint)
        return failures.interrupted(self._endpoint, "the connection was lost")
