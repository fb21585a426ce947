"""The `ModelClient` that speaks to Anthropic and to OpenAI-compatible servers by itself."""

import asyncio
import ssl
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from io import BytesIO
from typing import NamedTuple
from urllib.parse import urlsplit

import aiohttp

from iris_domain.errors import IrisModelError, describe_exception
from iris_domain.model.endpoint import ModelEndpoint
from iris_domain.model.reply import ModelReply
from iris_domain.model.request import ModelRequest
from iris_domain.ports.model import DeltaSink
from iris_network.certificates import trusted_certificates
from iris_network.proxies import proxy_for
from iris_wire import failures
from iris_wire.decoder import BodyDecoder
from iris_wire.limits import CONNECT_SECONDS, DRAIN_SECONDS, MAX_ERROR_BYTES
from iris_wire.per_loop import PerLoop
from iris_wire.protocols import protocol_for
from iris_wire.stalling import unless_stalled


class _Route(NamedTuple):
    url: str
    headers: dict[str, str]
    proxy: str | None
    tls: ssl.SSLContext | bool


class DirectModelClient:
    can_share_a_task = True
    """It never leaves its caller's task marked as cancelled, so it is spared the cost of its own."""

    def __init__(self, endpoint: ModelEndpoint) -> None:
        self._endpoint = endpoint
        self._protocol = protocol_for(endpoint)
        self._sessions = PerLoop(_open_session)

    async def complete(self, request: ModelRequest, on_delta: DeltaSink | None = None) -> ModelReply:
        body = self._protocol.body(self._endpoint, request, on_delta is not None)
        reader = self._protocol.reader(self._endpoint, on_delta, request.max_tokens)
        return await unless_stalled(reader, self._ask(body, BodyDecoder(reader)))

    async def aclose(self) -> None:
        await self._sessions.aclose()

    @cached_property
    def _route(self) -> _Route:
        """Raises `ValueError` for a setting that can't be used."""
        if self._endpoint.base_url is None:
            raise ValueError("the direct transport needs a base_url")
        base = urlsplit(self._endpoint.base_url)
        url = self._endpoint.address + self._protocol.path + (f"?{base.query}" if base.query else "")
        tls = trusted_certificates() if base.scheme == "https" else True
        return _Route(url, self._protocol.headers(self._endpoint), proxy_for(url), tls)

    async def _ask(self, body: bytes, decoder: BodyDecoder) -> ModelReply:
        async with await self._post(body) as response:
            if response.status >= 300:
                raise await self._refusal(response)
            return await self._read(response, decoder)

    async def _post(self, body: bytes) -> aiohttp.ClientResponse:
        session = await self._sessions.get()
        try:
            url, headers, proxy, tls = self._route
            return await session.post(
                url, data=_payload(body), headers=headers, proxy=proxy, ssl=tls, allow_redirects=False
            )
        except aiohttp.ClientResponseError as error:
            # Its own text would hold the whole URL, or a proxy's password.
            raise failures.unreachable(self._endpoint, error.message) from None
        except (aiohttp.ClientConnectionError, OSError) as error:
            raise failures.unreachable(self._endpoint, _connection_problem(error)) from None
        except (aiohttp.ClientError, ValueError) as error:
            raise failures.unsendable(self._endpoint, str(error)) from None

    async def _refusal(self, response: aiohttp.ClientResponse) -> IrisModelError:
        body = b""
        with suppress(aiohttp.ClientError):
            while len(body) < MAX_ERROR_BYTES and (chunk := await response.content.readany()):
                body += chunk
        now = datetime.now(UTC)
        return failures.status_error(self._endpoint, response.status, response.headers, body, now=now)

    async def _read(self, response: aiohttp.ClientResponse, decoder: BodyDecoder) -> ModelReply:
        try:
            while not decoder.reader.closed and (chunk := await response.content.readany()):
                decoder.feed(chunk)
        except aiohttp.ClientError as error:
            if decoder.reader.finished:
                return decoder.reply()
            if isinstance(error, TimeoutError):
                raise failures.timed_out(self._endpoint) from None
            raise failures.interrupted(self._endpoint, "the connection was lost") from None
        if not response.content.is_eof():
            with suppress(TimeoutError, aiohttp.ClientError):
                async with asyncio.timeout(DRAIN_SECONDS):
                    await response.content.readany()
        return decoder.reply()


def _open_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(total=None, connect=CONNECT_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
    )


def _payload(body: bytes) -> bytes | BytesIO:
    """aiohttp warns about plain bytes over 1 MiB."""
    return BytesIO(body) if len(body) > 1 << 20 else body


def _connection_problem(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return f"no connection within {CONNECT_SECONDS} s"
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return f"{error.certificate_error}. SSL_CERT_FILE can name a certificate to trust"
    if isinstance(error, aiohttp.ClientConnectorError):
        cause = error.os_error
        text = "connection refused" if isinstance(cause, ConnectionRefusedError) else cause.strerror or cause
        through_proxy = isinstance(error, aiohttp.ClientProxyConnectionError)
        return f"{text} (at the proxy {error.host}:{error.port})" if through_proxy else str(text)
    return describe_exception(error)
