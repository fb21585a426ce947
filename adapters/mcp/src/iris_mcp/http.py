"""The transports to a server at an address, which also find out whether a request got there."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import httpx2
from mcp.client.oauth import OAuthError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client
from mcp.shared.exceptions import SessionNotFoundError

from iris_domain.config.mcp_file import McpServer
from iris_network.certificates import trusted_certificates
from iris_network.proxies import proxy_for

# The SDK's 1 MiB is less than a screenshot.
_MAX_EVENT_BYTES = 64 * 1024 * 1024
# The specification says 404. Many servers say 400.
_UNKNOWN_SESSION = (400, 404)


@dataclass
class Delivery:
    """What became of the HTTP requests made for one call, or for one handshake."""

    trouble: str = ""
    status: int | None = None
    turned_away: int = 0
    posts: int = 0

    @property
    def never_ran(self) -> bool:
        return 0 < self.posts == self.turned_away


# The SDK sends each message in the context of the task that asked for it.
_DELIVERY: ContextVar[Delivery] = ContextVar("delivery")


@contextmanager
def tracked_delivery() -> Iterator[Delivery]:
    token = _DELIVERY.set(delivery := Delivery())
    try:
        yield delivery
    finally:
        _DELIVERY.reset(token)


@asynccontextmanager
async def streamable_streams(server: McpServer, auth: httpx2.Auth | None) -> AsyncIterator[Any]:
    async with (
        _TrackingClient(server, auth) as client,
        streamable_http_client(
            server.url,
            http_client=client,
            max_sse_event_size=_MAX_EVENT_BYTES,
            keep_open_on_network_error=True,
        ) as streams,
    ):
        yield streams


@asynccontextmanager
async def sse_streams(
    server: McpServer, login: httpx2.Auth | None, on_broken: Callable[[Delivery], None]
) -> AsyncIterator[Any]:
    """After a failed POST the SDK sends nothing more and tells no one, so `on_broken` is called."""

    def client(headers: object = None, timeout: object = None, auth: object = None) -> httpx2.AsyncClient:
        return _TrackingClient(server, login, on_broken)

    async with sse_client(
        server.url, httpx_client_factory=client, max_sse_event_size=_MAX_EVENT_BYTES
    ) as streams:
        yield streams


def plain_client() -> httpx2.AsyncClient:
    """For one of OAuth's requests, whose address isn't known yet."""
    return httpx2.AsyncClient(transport=_LateTransport())


def _transport_to(url: str) -> httpx2.AsyncHTTPTransport:
    return httpx2.AsyncHTTPTransport(
        proxy=proxy_for(url, socks=True),
        verify=trusted_certificates(httpx2.create_ssl_context),
        limits=httpx2.Limits(max_connections=None),
    )


class _LateTransport(httpx2.AsyncBaseTransport):
    _inner: httpx2.AsyncHTTPTransport | None = None

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        try:
            self._inner = self._inner or _transport_to(str(request.url))
        except (ValueError, ImportError) as error:
            raise OAuthError(f"{request.url.host} could not be reached ({error})") from None
        return await self._inner.handle_async_request(request)

    async def aclose(self) -> None:
        if self._inner:
            await self._inner.aclose()


class _TrackingClient(httpx2.AsyncClient):
    def __init__(
        self,
        server: McpServer,
        auth: httpx2.Auth | None,
        on_failed_post: Callable[[Delivery], None] | None = None,
    ) -> None:
        try:
            transport = _transport_to(server.url)
        except (ValueError, ImportError) as error:  # SOCKS needs a further library.
            _DELIVERY.get().trouble = f"could not be reached ({error})"
            raise
        # Deadlines are kept for whole calls, and a stream may be silent for any time.
        timeout = httpx2.Timeout(None, connect=server.startup_timeout_sec)
        super().__init__(headers=server.headers, auth=auth, timeout=timeout, transport=transport)
        self._on_failed_post = on_failed_post

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        is_sse, is_post = self._on_failed_post is not None, request.method == "POST"
        # A streamable server's other requests only listen, or say goodbye.
        delivery = _DELIVERY.get(Delivery()) if is_post or is_sse else Delivery()
        delivery.posts += is_post
        try:
            response = await super().send(request, **options)
        except OAuthError:
            delivery.turned_away += is_post
            raise
        except SessionNotFoundError:
            # The SDK's OAuth raises this in place of some answers of 404.
            self._refused(request, delivery, 404)
            raise
        except httpx2.RequestError as error:
            unreached = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
            # Other errors can quote a header.
            cause = f"{type(error).__name__}: {error}".rstrip(": ") if unreached else type(error).__name__
            self._failed(request, delivery, f"{'could not be reached' if unreached else 'hung up'} ({cause})")
            delivery.turned_away += is_post and unreached
            raise
        if response.is_error:
            self._refused(request, delivery, response.status_code)
        elif response.is_redirect:
            delivery.posts -= is_post
        return response

    def _refused(self, request: httpx2.Request, delivery: Delivery, status: int) -> None:
        delivery.status = status
        self._failed(request, delivery, f"answered HTTP {status} {httpx2.codes.get_reason_phrase(status)}")
        has_session = self._on_failed_post is not None or MCP_SESSION_ID in request.headers
        delivery.turned_away += request.method == "POST" and has_session and status in _UNKNOWN_SESSION

    def _failed(self, request: httpx2.Request, delivery: Delivery, trouble: str) -> None:
        delivery.trouble = trouble
        if self._on_failed_post and request.method == "POST":
            self._on_failed_post(delivery)
