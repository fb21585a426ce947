"""An MCP server: as a file declares it, and as it is connected to."""

from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field, field_validator

from iris_domain.config.fields import PathText, PositiveNumber, Section, Text, defaults_of
from iris_domain.errors import ConfigProblem
from iris_domain.values import Frozen


class McpOAuth(Section):
    """How to log in. A server that registers its clients by itself needs none of it."""

    model_config = ConfigDict(extra="ignore")

    enabled: bool = True
    grant: Literal["authorization_code", "client_credentials"] = "authorization_code"
    issuer: Text | None = None
    client_id: Text | None = None
    client_secret: str | None = Field(default=None, repr=False)
    private_key: Text | None = Field(default=None, repr=False)
    signing_algorithm: Text = "RS256"
    client_metadata_url: Text | None = None
    scopes: tuple[str, ...] | None = None
    callback_port: int | None = Field(default=None, gt=0, lt=65536)
    redirect_uri: Text | None = None

    @field_validator("scopes", mode="before")
    @classmethod
    def _as_a_list(cls, given: Any) -> Any:
        return given.split() if isinstance(given, str) else given

    @property
    def secrets(self) -> list[str]:
        return [secret for secret in (self.client_secret, self.private_key) if secret]


class McpEntry(Section):
    """Other programs read the same file, so a key that Iris doesn't know is ignored."""

    model_config = ConfigDict(extra="ignore")

    type: Literal["stdio", "http", "streamable-http", "sse"] | None = None
    command: PathText | None = None
    args: tuple[str, ...] = ()
    cwd: PathText | None = None
    env: dict[str, str | None] = Field(default_factory=dict)
    env_file: PathText | None = Field(default=None, alias="envFile")
    url: Text | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    bearer_token_env_var: Text | None = None
    oauth: McpOAuth = Field(default_factory=defaults_of(McpOAuth))
    enabled: bool = True
    disabled: bool = False
    required: bool = True
    enabled_tools: tuple[str, ...] | None = None
    disabled_tools: tuple[str, ...] = ()
    startup_timeout_sec: PositiveNumber | None = None
    tool_timeout_sec: PositiveNumber | None = None
    tool_total_timeout_sec: PositiveNumber | None = None

    # The rest are Codex's own.
    env_vars: tuple[str, ...] = ()
    http_headers: dict[str, str] = Field(default_factory=dict)
    env_http_headers: dict[str, str] = Field(default_factory=dict)
    startup_timeout_ms: PositiveNumber | None = None

    @field_validator("env_vars", mode="before")
    @classmethod
    def _names_only(cls, given: Any) -> Any:
        if not isinstance(given, list):
            return given
        return [item.get("name") if isinstance(item, dict) else item for item in given]


class McpServer(Frozen):
    """One server, with its variables expanded and its overrides applied."""

    name: str
    transport: Literal["stdio", "http", "sse"] = "stdio"
    command: str = Field(default="", repr=False)
    args: tuple[str, ...] = Field(default=(), repr=False)
    cwd: Path | None = None
    env: dict[str, str] = Field(default_factory=dict, repr=False)
    url: str = Field(default="", repr=False)
    headers: dict[str, str] = Field(default_factory=dict, repr=False)
    oauth: McpOAuth | None = None
    """`None` where Iris must not log in."""
    required: bool = True
    enabled_tools: tuple[str, ...] | None = None
    disabled_tools: tuple[str, ...] = ()
    startup_timeout_sec: float = 30.0
    tool_timeout_sec: float = 30.0
    """The longest silence in a call."""
    tool_total_timeout_sec: float | None = None
    approval: Literal["confirm", "allow"] = "confirm"
    trust_annotations: bool = False
    instructions: bool = True
    obstacles: tuple[ConfigProblem, ...] = ()
    """What this machine lacks for it, such as a variable. They count only when connecting."""
    secrets: frozenset[str] = Field(default=frozenset(), repr=False)
    """Masked in the server's error output before that is shortened, which could cut one in half."""

    @property
    def longest_call_sec(self) -> float:
        return self.tool_total_timeout_sec or max(600.0, self.tool_timeout_sec)

    def offers(self, tool: str) -> bool:
        return tool not in self.disabled_tools and (self.enabled_tools is None or tool in self.enabled_tools)
