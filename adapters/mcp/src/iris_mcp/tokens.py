"""Where logins are kept: in the account's own `.iris`, which no agent's file tools or sandbox can see."""

import asyncio
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from mcp.client.oauth import FileOAuthStore, InMemoryOAuthStore, OAuthStore, StoredTokens, StoreKey
from pydantic import ValidationError

from iris_domain.cleaning import Cleaner
from iris_domain.state_files import STATE_FOLDER


class TokenStore:
    """Each token is masked from the moment that it passes through. Nothing is written before a login."""

    def __init__(self, cleaner: Cleaner, *, in_memory: bool) -> None:
        self._cleaner, self._store = cleaner, InMemoryOAuthStore() if in_memory else None
        self.folder = Path(os.path.expanduser("~"), STATE_FOLDER, "mcp-logins")  # noqa: PTH111

    async def get(self, key: StoreKey, /) -> str | None:
        if self._store is None and not os.path.exists(self.folder / "key"):  # noqa: PTH110
            return None
        return self._masked(await (await self._opened()).get(key))

    async def compare_and_set(
        self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        return await (await self._opened()).compare_and_set(key, expected, self._masked(value), ttl)

    async def _opened(self) -> OAuthStore:
        # The key is read each time, since the folder may have been deleted and made again.
        return self._store or FileOAuthStore(self.folder, encryption_key=await asyncio.to_thread(self._key))

    def _key(self) -> bytes:
        """It lies beside the tokens. It only keeps a command that prints files from printing them."""
        path = self.folder / "key"
        if not path.exists():
            for folder in (self.folder.parent, self.folder):
                folder.mkdir(mode=0o700, exist_ok=True)
            (self.folder / ".gitignore").write_text("*\n")
            with tempfile.NamedTemporaryFile(dir=self.folder) as draft, suppress(FileExistsError):
                draft.write(secrets.token_bytes(32))
                draft.flush()
                os.fsync(draft.fileno())
                # Of two first logins at once, one's key serves both.
                os.link(draft.name, path)
        return path.read_bytes()

    def _masked(self, value: str | None) -> str | None:
        with suppress(ValidationError):
            if value and (tokens := StoredTokens.model_validate_json(value).tokens):
                secret = tokens.client.client_secret if tokens.client else None
                self._cleaner.learn(filter(None, (tokens.access_token, tokens.refresh_token, secret)))
        return value
