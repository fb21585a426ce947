"""What headers and error messages need to know of a service. A `ModelEndpoint` is one."""

from collections.abc import Mapping
from typing import Protocol


class HttpService(Protocol):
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
