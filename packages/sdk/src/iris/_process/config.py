"""The models of the process configuration."""

from pydantic import Field

from iris_domain.config.fields import BlankOrHttpUrl, HttpUrl, PositiveNumber, Section, Text
from iris_domain.values import Frozen


class ProviderConfig(Section):
    """A logical provider. For a built-in one, only the fields that are set change anything."""

    litellm_provider: Text = "openai"
    base_url: BlankOrHttpUrl | None = Field(default=None, repr=False)
    headers: dict[str, str] = Field(default_factory=dict, repr=False)


class ExportConfig(Section):
    """Where traces go, for agents that turn `observability` on."""

    traces_endpoint: HttpUrl | None = Field(default=None, repr=False)
    headers: dict[str, str] = Field(default_factory=dict, repr=False)
    service_name: Text = "iris"
    timeout_seconds: PositiveNumber = 5.0


class ConfigValues(Frozen):
    api_key: str | None = Field(default=None, repr=False)
    provider_api_keys: dict[str, str] = Field(default_factory=dict, repr=False)
    providers: dict[str, ProviderConfig] = Field(default_factory=dict)
    observability: ExportConfig = Field(default_factory=ExportConfig)
    database_url: str | None = Field(default=None, repr=False)
    server_token: str | None = Field(default=None, repr=False)
