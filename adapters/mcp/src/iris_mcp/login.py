"""OAuth for one server. Only `log_in` involves a person; a request that needs one fails, and says so."""

import re
import shlex
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property
from typing import Literal

from mcp.client import oauth
from mcp.client.auth.extensions.client_credentials import SignedJWTParameters

from iris_domain.cleaning import Cleaner
from iris_domain.config.mcp_file import McpOAuth, McpServer
from iris_mcp.http import plain_client
from iris_mcp.tokens import TokenStore

OpenUrl = Callable[[str], Awaitable[object]]
LoginCommand = Callable[[str], Sequence[str]]
"""The words of the command that logs in to the server of this name."""

_SCOPE = re.compile(r"[!#-\[\]-~]{1,200}")
# The SDK's advice is on its own arguments.
_FOR_PROGRAMMERS = re.compile(r"(?<=\.) (?:(?!\. ).)*\w=.*", re.DOTALL)


class Login:
    def __init__(
        self, server: McpServer, settings: McpOAuth, cleaner: Cleaner, command: LoginCommand
    ) -> None:
        self._server, self._settings, self._command = server, settings, command
        self.is_unattended = settings.grant == "client_credentials"
        self._store = TokenStore(cleaner, in_memory=self.is_unattended)
        self._challenge: oauth.Challenge | None = None

    @cached_property
    def auth(self) -> oauth.UserAuth:
        return self._auth(self._settings.issuer)

    async def state(self) -> Literal["logged_in", "expired", "client_credentials"] | None:
        if self.is_unattended:
            return "client_credentials"
        state = (await self.auth.status()).state
        return None if state == "not_authorized" else "expired" if state == "expired" else "logged_in"

    async def log_in(self, open_url: OpenUrl, scopes: Sequence[str]) -> None:
        challenge = self._challenge
        if scopes:
            more = {"error": "insufficient_scope", "scope": " ".join(scopes)}
            params = (challenge.params if challenge else {}) | more
            challenge = oauth.Challenge(server_url=self._server.url, params=params)
        await oauth.authorize_in_browser(self._auth(await self.issuer()), challenge, open_url=open_url)

    async def log_out(self) -> bool:
        """Whether there was a login."""
        had_tokens = await self.auth.get_tokens() is not None
        await self.auth.delete_tokens()
        return had_tokens

    async def issuer(self) -> str | None:
        """Of the file's client. A secret never goes to one that only the server has named."""
        settings = self._settings
        if settings.issuer or not settings.client_id:
            return settings.issuer
        issuer = (await self.auth.discover()).authorization_server.issuer
        if settings.secrets:
            raise oauth.OAuthError(
                "Its oauth settings have a secret, but don't say who issued it. "
                f'If it is the one that the server names, add "issuer": "{issuer}" to them'
            )
        return issuer

    def explain(self, error: oauth.OAuthError) -> str:
        """The end of a sentence that starts with the server."""
        if isinstance(error, oauth.AuthorizationRequiredError):
            self._challenge = challenge = error.challenge or self._challenge
            words = list(self._command(self._server.name))
            if error.reason == "insufficient_scope" and challenge:
                words += (f"--scope={scope}" for scope in challenge.scopes[:20] if _SCOPE.fullmatch(scope))
                return f"needs a login with more rights. Type `{shlex.join(words)}`"
            has_no_oauth = error.reason == "no_tokens" and not (challenge and challenge.resource_metadata_url)
            otherwise = ". If it takes a key instead, check its headers" if has_no_oauth else ""
            return f"needs a login. Type `{shlex.join(words)}`{otherwise}"
        if isinstance(error, oauth.PreRegistrationRequiredError):
            return (
                f"needs a client that is registered with {error.issuer}. Register one whose redirect URI is "
                "http://localhost:PORT/callback, and give its client_id and callback_port under oauth"
            )
        if error.reason == "store_failed":
            return f"has its login in {self._store.folder}, which can't be used: {error.__cause__}"
        if error.reason == "assertion_provider_failed":
            return f"has an oauth.private_key that is no PEM key for {self._settings.signing_algorithm}"
        return f"could not be logged in to. {_FOR_PROGRAMMERS.sub('', str(error))}"

    def _auth(self, issuer: str | None) -> oauth.UserAuth:
        given, url = self._settings, self._server.url
        # A client that a person registered has one address for all issuers, as other programs expect.
        usual = "localhost:{}/callback" if given.client_id else "127.0.0.1:{}/{{issuer_hash}}/callback"
        is_granted = self.is_unattended and issuer
        try:
            settings = oauth.ServerSettings(
                client=self._client(issuer),
                issuer=issuer,
                grant=oauth.client_credentials if is_granted else None,
                scopes=(given.scopes or ()) if is_granted else given.scopes,
                redirect_uri=given.redirect_uri or f"http://{usual.format(given.callback_port or 0)}",
                allow_fixed_redirect_uri=bool(given.redirect_uri or given.client_id),
            )
            app = oauth.OAuthApp(
                "Iris",
                store=self._store,
                client_metadata_url=given.client_metadata_url,
                server_settings={url: settings},
                http_client_factory=plain_client,
            )
        except ValueError as error:
            raise oauth.OAuthError(f"Its oauth settings are not valid: {error}") from None
        return app.auth(url, user_id="local")

    def _client(self, issuer: str | None) -> oauth.RegisteredClient | None:
        given, signer = self._settings, None
        if not (issuer and given.client_id):
            return None
        if given.private_key:
            signer = SignedJWTParameters(
                issuer=given.client_id,
                subject=given.client_id,
                signing_key=given.private_key,
                signing_algorithm=given.signing_algorithm,
            ).create_assertion_provider()
        return oauth.RegisteredClient(
            issuer=issuer,
            client_id=given.client_id,
            client_secret=given.client_secret or None,
            assertion_provider=signer,
        )
