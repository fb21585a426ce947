"""The headers that an endpoint's settings ask for. Names are in lower case."""

from base64 import b64encode
from collections.abc import Mapping
from typing import Protocol
from urllib.parse import unquote, urlsplit


class HttpService(Protocol):
    """What headers and error messages need to know of a service. A `ModelEndpoint` is one."""

    @property
    def base_url(self) -> str | None: ...

    @property
    def api_key(self) -> str | None: ...

    @property
    def headers(self) -> Mapping[str, str]: ...

    @property
    def secrets(self) -> frozenset[str]: ...

    @property
    def address(self) -> str:
        """The URL without its credentials and query."""
        ...


def configured_headers(endpoint: HttpService) -> dict[str, str]:
    """The provider's `headers`, and a user and password in its URL. They win over a bearer key."""
    url = urlsplit(endpoint.base_url or "")
    headers = {name.lower(): value for name, value in endpoint.headers.items()}
    if url.username or url.password:
        login = f"{unquote(url.username or '')}:{unquote(url.password or '')}"
        headers.setdefault("authorization", f"Basic {b64encode(login.encode()).decode()}")
    return headers


def json_headers(endpoint: HttpService) -> dict[str, str]:
    """Everything for a service that takes JSON and a bearer key, as OpenAI's does."""
    bearer = {"authorization": f"Bearer {endpoint.api_key}"} if endpoint.api_key else {}
    return {"content-type": "application/json", "user-agent": "iris"} | bearer | configured_headers(endpoint)
