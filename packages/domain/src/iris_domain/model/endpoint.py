"""Where a model is reached, once the agent's YAML and the process configuration are put together."""

from typing import Self
from urllib.parse import urlsplit

from pydantic import Field

from iris_domain.cleaning import Cleaner
from iris_domain.config.model import ApiStyle
from iris_domain.model.vendors import Vendor, vendor_of
from iris_domain.values import Frozen


class ModelEndpoint(Frozen):
    provider: str
    litellm_provider: str
    api_style: ApiStyle
    base_url: str | None = Field(repr=False)
    """It may hold a user, a password and a query. `None` leaves the address to LiteLLM."""
    api_key: str | None = Field(default=None, repr=False)
    """With a `base_url`, `None` means that no key is sent, not even one from the environment."""
    headers: dict[str, str] = Field(default_factory=dict, repr=False)
    prompt_cache: bool = True
    context_window: int | None = None
    """For a server that must be told."""
    max_output_tokens: int | None = None
    """For a vendor that needs a limit, when the request has none."""
    secrets: frozenset[str] = Field(default=frozenset(), repr=False, exclude=True)
    """Other credentials, which an error may quote. They are never sent."""

    def knowing(self, cleaner: Cleaner) -> Self:
        return self.model_copy(update={"secrets": cleaner.secrets})

    @property
    def vendor(self) -> Vendor:
        return vendor_of(self.litellm_provider)

    @property
    def address(self) -> str:
        """For messages and records: the URL without its credentials and query."""
        if self.base_url is None:
            return self.provider
        url = urlsplit(self.base_url)
        return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"

    @property
    def origin(self) -> str:
        """Marks a `ProviderState` as this endpoint's."""
        return f"{self.provider} {self.api_style} {self.address}"
