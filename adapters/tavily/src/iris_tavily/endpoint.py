"""Where Tavily is reached, and with which credentials."""

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from iris_domain.errors import IrisToolError
from iris_network.proxies import is_loopback
from iris_wire.headers import configured_headers

DEFAULT_URL = "https://api.tavily.com"
KEY_VARIABLE = "IRIS_PROVIDER_API_KEYS__TAVILY"


@dataclass(frozen=True, repr=False)
class TavilyEndpoint:
    base_url: str
    api_key: str | None
    headers: Mapping[str, str]
    secrets: frozenset[str] = frozenset()

    @property
    def address(self) -> str:
        url = urlsplit(self.base_url)
        return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"

    def url_for(self, path: str) -> str:
        query = urlsplit(self.base_url).query
        return self.address + path + (f"?{query}" if query else "")

    def require_key(self) -> None:
        if self.api_key and not (self.api_key.isascii() and self.api_key.isprintable()):
            raise IrisToolError(f"{KEY_VARIABLE} has a character that can't be sent. Copy the key again.")
        is_local = is_loopback(urlsplit(self.base_url).hostname or "")
        if not (self.api_key or "authorization" in configured_headers(self) or is_local):
            raise IrisToolError(f"There is no API key for Tavily. Set {KEY_VARIABLE}.")
