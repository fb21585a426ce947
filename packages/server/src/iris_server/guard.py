"""What every request passes first: its host name, its origin, the token, and the size of its body."""

import hmac
import logging
import re
from collections.abc import Iterable
from ipaddress import ip_address
from urllib.parse import quote, unquote

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from iris import IrisConfigError
from iris_server.callers import CALLER, Authenticate, caller_of
from iris_server.problems import Refusal, as_refusal, refusal_response

logger = logging.getLogger("iris.server")

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^:/@\s\[\]]+))(?::\d{1,5})?")
# All else needs the token, so a new route can't be left open by mistake.
_OPEN_PATHS = re.compile(r"/(|health|openapi\.json|page/.*)")
_SHARED_PATH = "/api/ag-ui"
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
}


def check_token(token: str) -> str:
    if not re.fullmatch(r"[!-~]+", token := token.strip()):
        raise IrisConfigError("The server's token must be printable ASCII with no space, to fit a header.")
    return token


def checked_origins(given: Iterable[str]) -> list[str]:
    origins = [origin.lower().removesuffix("/") for origin in ([given] if isinstance(given, str) else given)]
    for origin in origins:
        if not (re.match("https?://", origin) and _name_in(origin.partition("//")[2])) or "*" in origin:
            raise IrisConfigError(
                f"An origin names one site, such as https://app.example.com, and not '{origin}'."
            )
    return origins


class Guard:
    def __init__(
        self,
        app: ASGIApp,
        *,
        token: str | None,
        hosts: Iterable[str],
        origins: list[str],
        max_body_bytes: int,
        authenticate: Authenticate | None,
    ) -> None:
        self._authenticate, self._origins = authenticate, origins
        self._for_other_sites = CORSMiddleware(
            self._serve,
            allow_origins=origins,
            allow_methods=["POST"],
            allow_headers=["*"],
            allow_credentials=True,
        )
        self._app, self._token, self._max_body_bytes = app, token, max_body_bytes
        given = [hosts] if isinstance(hosts, str) else hosts
        self._hosts = {*_LOOPBACK_NAMES, *(_name_in(host) or host.lower() for host in given)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
        elif self._is_from_an_allowed_site(scope):
            await self._for_other_sites(scope, receive, send)
        else:
            await self._serve(scope, receive, send)

    def _is_from_an_allowed_site(self, scope: Scope) -> bool:
        is_shared = scope["path"].removeprefix(scope.get("root_path", "")) == _SHARED_PATH
        return is_shared and Headers(scope=scope).get("origin") in self._origins

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope, has_answered = {**scope, "path": _with_ids_escaped(scope)}, False

        async def answer(message: Message) -> None:
            nonlocal has_answered
            if message["type"] == "http.response.start":
                has_answered = True
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            if self._admit(scope) and self._authenticate:
                scope[CALLER] = await caller_of(Request(scope), self._authenticate)
            await self._app(scope, self._bounded(receive), answer)
        except HTTPException as refusal:
            await refusal_response(as_refusal(refusal))(scope, receive, answer)
        except Exception as error:
            # A client that stopped reading is let go. An unforeseen message could hold anything, a key too.
            if not (has_answered and isinstance(error, TimeoutError)):
                debugging = logger.isEnabledFor(logging.DEBUG)
                logger.error("A request met an unexpected %s.", type(error).__name__, exc_info=debugging)
            if not has_answered:
                failure = Refusal(500, "internal_error", f"Unexpected {type(error).__name__}.")
                await refusal_response(failure)(scope, receive, answer)

    def _admit(self, scope: Scope) -> bool:
        """Returns whether the path is one that is closed to strangers."""
        headers, path = Headers(scope=scope), scope["path"].removeprefix(scope.get("root_path", ""))
        host = headers.get("host", "").lower()
        # A load balancer asks by any name, and learns nothing.
        if path != "/health" and not self._answers_to(_name_in(host), scope):
            message = "This server doesn't answer to that host name. Add it with --allow-host."
            raise Refusal(403, "host_not_allowed", message)
        is_foreign = any(
            o.lower() not in (f"http://{host}", f"https://{host}") for o in headers.getlist("origin")
        )
        if is_foreign and not self._is_from_an_allowed_site(scope):
            advice = " Add another site with --allow-origin." if path == _SHARED_PATH else ""
            raise Refusal(
                403, "origin_not_allowed", f"Only this server's own page may call it from a browser.{advice}"
            )
        scheme, _, token = headers.get("authorization", "").partition(" ")
        sent, is_closed = (
            token.strip().encode() if scheme.lower() == "bearer" else b"",
            not _OPEN_PATHS.fullmatch(path),
        )
        if is_closed and self._token and not hmac.compare_digest(sent, self._token.encode()):
            message = "Send the server's token as Authorization: Bearer <token>."
            raise Refusal(401, "unauthorized", message, {"WWW-Authenticate": "Bearer"})
        if (length := headers.get("content-length", "")).isdecimal():
            self._check_size(int(length[:20]))
        return is_closed

    def _answers_to(self, name: str | None, scope: Scope) -> bool:
        """A name can be pointed here by a stranger's DNS. The address that was really reached can't."""
        try:
            return name in self._hosts or ip_address(name or "") == ip_address(
                (scope.get("server") or " ")[0]
            )
        except ValueError:
            return False

    def _bounded(self, receive: Receive) -> Receive:
        size = 0

        async def counting() -> Message:
            nonlocal size
            message = await receive()
            self._check_size(size := size + len(message.get("body", b"")))
            return message

        return counting

    def _check_size(self, size: int) -> None:
        if size > self._max_body_bytes:
            raise Refusal(
                413, "too_large", f"A request's body may have up to {self._max_body_bytes:,} bytes."
            )


def _name_in(host: str) -> str | None:
    found = _HOST.fullmatch(host.lower())
    return found and (found[1] or found[2])


def _with_ids_escaped(scope: Scope) -> str:
    """An id may hold a slash, so `%2F` is kept from the router. `bodies.Id` decodes it."""
    raw = scope.get("raw_path") or quote(scope["path"]).encode()
    if b"%" not in raw:
        return str(scope["path"])
    parts = (unquote(part) for part in raw.partition(b"?")[0].split(b"/"))
    return "/".join(part.replace("%", "%25").replace("/", "%2F") for part in parts)
