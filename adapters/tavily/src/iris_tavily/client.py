"""One request to Tavily, over HTTP."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime

import aiohttp

from iris_domain.errors import IrisToolError, describe_exception
from iris_network.certificates import trusted_certificates
from iris_network.proxies import proxy_for
from iris_tavily.endpoint import KEY_VARIABLE, TavilyEndpoint
from iris_wire.body import encode
from iris_wire.failures import explanation, failure_line, retry_after
from iris_wire.fields import JsonObject, parse_object
from iris_wire.headers import json_headers
from iris_wire.limits import MAX_ERROR_BYTES
from iris_wire.per_loop import PerLoop

TIMEOUT_SECONDS = 60
MAX_REPLY_BYTES = 20_000_000


class TavilyClient:
    def __init__(self, endpoint: TavilyEndpoint) -> None:
        self._endpoint = endpoint
        self._sessions = PerLoop(self._open_session)

    async def post(self, path: str, request: JsonObject) -> JsonObject:
        """The reply, which has a list of `results`."""
        try:
            body = await self._exchange(path, request)
        except TimeoutError:
            raise self._failure(f"did not answer within {TIMEOUT_SECONDS} s") from None
        except aiohttp.ClientPayloadError:
            raise self._failure("broke off its reply") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise self._failure("can't be reached", _cause(error)) from None
        if len(body) > MAX_REPLY_BYTES:
            raise self._failure(f"sent over {MAX_REPLY_BYTES:,} bytes", "ask for fewer pages at once")
        reply = parse_object(body)
        if reply is None or not isinstance(reply.get("results"), list):
            raise self._failure("sent something other than Tavily's JSON", body.decode(errors="replace"))
        return reply

    async def aclose(self) -> None:
        await self._sessions.aclose()

    async def _exchange(self, path: str, request: JsonObject) -> bytes:
        session, url = await self._sessions.get(), self._endpoint.url_for(path)
        headers = json_headers(self._endpoint)
        async with session.post(
            url, data=encode(request), headers=headers, allow_redirects=False
        ) as response:
            if response.status >= 300:
                body = await _read_past(response, MAX_ERROR_BYTES)
                raise refusal(self._endpoint, response.status, response.headers, body)
            return await _read_past(response, MAX_REPLY_BYTES)

    def _open_session(self) -> aiohttp.ClientSession:
        secure = self._endpoint.address.startswith("https:")
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=trusted_certificates() if secure else True),
            timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=proxy_for(self._endpoint.address),
        )

    def _failure(self, what: str, cause: str = "") -> IrisToolError:
        return IrisToolError(failure_line(self._endpoint, what, cause))


async def _read_past(response: aiohttp.ClientResponse, limit: int) -> bytes:
    """The whole body, or just enough of it to show that it is over the limit."""
    body = bytearray()
    while len(body) <= limit and (chunk := await response.content.readany()):
        body += chunk
    return bytes(body)


def _cause(error: Exception) -> str:
    """Some errors' own text would hold the whole URL, or a proxy's password."""
    if isinstance(error, aiohttp.ClientResponseError):
        return f"HTTP {error.status} {error.message}"
    if isinstance(error, aiohttp.InvalidURL):
        return "its address or the proxy's is invalid"
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return f"{error.certificate_error}. SSL_CERT_FILE can name a certificate to trust"
    if isinstance(error, aiohttp.ClientConnectorError):
        return f"{describe_exception(error.os_error)} (at {error.host}:{error.port})"
    return describe_exception(error)


_ADVICE = {
    400: "Correct the arguments.",
    401: f"Set {KEY_VARIABLE} to a valid key.",
    432: "The limit of this Tavily key or plan is used up. Calls will fail until it is raised.",
    433: "Tavily's pay-as-you-go limit is used up. Calls will fail until it is raised.",
}


def refusal(endpoint: TavilyEndpoint, status: int, headers: Mapping[str, str], body: bytes) -> IrisToolError:
    cause = explanation(parse_object(body) or body.decode(errors="replace"))
    line = failure_line(endpoint, f"answered HTTP {status}", cause)
    return IrisToolError(f"{line} {_advice(status, headers)}".rstrip())


def _advice(status: int, headers: Mapping[str, str]) -> str:
    if status == 429:
        seconds = retry_after(headers, datetime.now(UTC))
        when = f"in {math.ceil(seconds)} s" if seconds else "later"
        return f"Tavily's rate limit is reached. Try again {when}."
    if status >= 500:
        return "The fault is at the service. Try again later."
    if status < 400:
        return "Redirects are not followed: set the tavily provider's base_url to the final address."
    return _ADVICE.get(status, "")
