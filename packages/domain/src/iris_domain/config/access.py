"""The keys that say what an agent may touch, and where its conversations are kept."""

from enum import StrEnum
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from iris_domain.config.fields import (
    ADDED_LATER,
    Options,
    PathText,
    PositiveCount,
    PositiveNumber,
    Section,
    Text,
    adapter_for,
    defaults_of,
    rule_error,
)
from iris_domain.path_patterns import parse_pattern
from iris_domain.simple_commands import simple_words

DEFAULT_SESSION_PATH = ".iris/session.db"
DEFAULT_IMAGE = "iris-command:local"


class Permission(StrEnum):
    CONFIRM = "confirm"
    ALLOW = "allow"
    DENY = "deny"


def _simple_command(prefix: str) -> str:
    if not simple_words(prefix):
        raise rule_error(
            "must be the first words of one command, with no operator, substitution or redirection"
        )
    return prefix


def _path_pattern(pattern: str) -> str:
    try:
        parse_pattern(pattern)
    except ValueError:
        raise rule_error("must be a pattern as in .gitignore, such as .env.test or tests/**/*.pem") from None
    return pattern


class PermissionsConfig(Section):
    """The workspace, and what needs a person's approval."""

    workspace: PathText = "."
    writes: Permission = Permission.CONFIRM
    execute: Permission = Permission.CONFIRM
    allow_commands: tuple[Annotated[Text, AfterValidator(_simple_command)], ...] = ()
    allow_secret_files: Annotated[
        tuple[Annotated[Text, AfterValidator(_path_pattern)], ...], ADDED_LATER
    ] = ()


class SessionBackend(StrEnum):
    NONE = "none"
    SQLITE = "sqlite"
    POSTGRES = "postgres"


class SessionConfig(Section):
    """Where conversations are stored."""

    backend: Annotated[SessionBackend | str, adapter_for("store", SessionBackend)] = SessionBackend.NONE
    path: PathText | None = Field(default=None, validate_default=True)
    options: Options = Field(default_factory=dict)
    rewind: Annotated[bool, ADDED_LATER] = False
    rewind_max_mb: Annotated[PositiveCount, ADDED_LATER] = 1000

    @property
    def is_local(self) -> bool:
        return self.backend in (SessionBackend.NONE, SessionBackend.SQLITE)

    @field_validator("path")
    @classmethod
    def _default_for_sqlite(cls, path: str | None, info: ValidationInfo) -> str | None:
        return path or (DEFAULT_SESSION_PATH if info.data.get("backend") is SessionBackend.SQLITE else None)


class CommandMode(StrEnum):
    NATIVE = "native"
    DOCKER = "docker"
    BUBBLEWRAP = "bubblewrap"


class DockerNetwork(StrEnum):
    NONE = "none"
    BRIDGE = "bridge"


class DockerConfig(Section):
    image: Text = DEFAULT_IMAGE
    endpoint: Text | None = None
    network: DockerNetwork = DockerNetwork.NONE
    cpus: PositiveNumber = 2.0
    memory_mb: PositiveCount = 1024
    pids_limit: PositiveCount = 128
    environment: dict[str, str] = Field(default_factory=dict)
    ports: Annotated[tuple[Annotated[PositiveCount, Field(le=65535)], ...], ADDED_LATER] = ()

    @field_validator("ports")
    @classmethod
    def _need_a_network(cls, ports: tuple[int, ...], info: ValidationInfo) -> tuple[int, ...]:
        if ports and info.data.get("network") is DockerNetwork.NONE:
            raise rule_error("needs network: bridge, which also lets commands reach other machines")
        return ports


def _variable_name(name: str) -> str:
    if not (name.isascii() and name.isidentifier()):
        raise rule_error("must be one variable's name, such as GITHUB_TOKEN, with no value or wildcard")
    return name


class BubblewrapNetwork(StrEnum):
    NONE = "none"
    HOST = "host"


class BubblewrapConfig(Section):
    network: BubblewrapNetwork = BubblewrapNetwork.NONE
    read_only: tuple[PathText, ...] = ()
    environment: dict[Annotated[str, AfterValidator(_variable_name)], str] = Field(default_factory=dict)


class BackgroundConfig(Section):
    max_running: PositiveCount = 4
    timeout_seconds: PositiveNumber = 3600.0


class CommandConfig(Section):
    """Where commands run. It registers no tool by itself."""

    mode: Annotated[CommandMode | str, adapter_for("command_env", CommandMode)] = CommandMode.NATIVE
    timeout_seconds: PositiveNumber = 120.0
    pass_env: Annotated[tuple[Annotated[str, AfterValidator(_variable_name)], ...], ADDED_LATER] = ()
    docker: DockerConfig = Field(default_factory=defaults_of(DockerConfig))
    bubblewrap: Annotated[BubblewrapConfig, ADDED_LATER] = Field(
        default_factory=defaults_of(BubblewrapConfig)
    )
    background: Annotated[BackgroundConfig, ADDED_LATER] = Field(
        default_factory=defaults_of(BackgroundConfig)
    )
    options: Options = Field(default_factory=dict)

    @property
    def is_sandboxed(self) -> bool:
        return self.mode in (CommandMode.DOCKER, CommandMode.BUBBLEWRAP)


class LimitsConfig(Section):
    """The bounds of a run whose caller gives none."""

    max_model_steps: PositiveCount | None = None
    max_total_tokens: PositiveCount | None = None
    max_cost_usd: PositiveNumber | None = None
    interaction_timeout_seconds: Annotated[PositiveNumber, Field(le=1e9)] | None = None
