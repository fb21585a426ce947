"""The configuration that a runner really has."""

from enum import StrEnum
from pathlib import Path

from pydantic import AwareDatetime, Field, JsonValue

from iris_domain.config.agent import AgentConfig
from iris_domain.config.model import Transport
from iris_domain.config.origins import ValueOrigin
from iris_domain.documents import SourceDocument
from iris_domain.ports.store import StorageInfo
from iris_domain.tools import ToolDefinition
from iris_domain.values import Frozen


class SourceCompleteness(StrEnum):
    """How much of the source was captured. It says nothing of Python objects or remote services."""

    COMPLETE = "complete"
    PARTIAL = "partial"
    """A document is redacted, or could not be decoded."""
    EFFECTIVE_ONLY = "effective_only"
    """The configuration was made in Python, so it has no YAML."""


class DependencyOrigin(StrEnum):
    CONFIGURED = "configured"
    INJECTED = "injected"


class Dependency(Frozen):
    kind: str
    """The keyword that injects it."""
    type_name: str
    origin: DependencyOrigin
    factory: str | None = None
    """The `module:factory` that made it, unless it is built in."""
    package: str | None = None
    """The name and version of the package that registered its short name."""


class SkillEntry(Frozen):
    """A skill's metadata, never its body."""

    name: str
    description: str
    path: str


def skill_note(folder: Path) -> str:
    """Under this key, a conversation notes that it has loaded the skill in that folder."""
    return f"skill:{folder.as_posix()}"


class ResolvedEndpoint(Frozen):
    base_url: str | None = None
    """Without its credentials and query. `None` where LiteLLM chooses the address."""
    transport: Transport
    litellm_provider: str
    header_names: tuple[str, ...] = ()


class ContextValue(Frozen):
    key: str
    value: JsonValue
    origin: ValueOrigin


class EffectiveConfiguration(Frozen):
    """Frozen when the runner is built. It holds no credential."""

    configuration_snapshot_id: str
    constructed_at: AwareDatetime
    agent_config: AgentConfig
    workspace: Path
    config_path: Path | None = None
    source_documents: tuple[SourceDocument, ...]
    source_completeness: SourceCompleteness
    storage: StorageInfo
    endpoint: ResolvedEndpoint | None = None
    """`None` for an injected or in-process model."""
    fallback_endpoints: tuple[ResolvedEndpoint | None, ...] = ()
    input_budget_tokens: int | None = None
    """In effect, which the model's window may have made less than the default."""
    tool_catalog: tuple[ToolDefinition, ...]
    skill_catalog: tuple[SkillEntry, ...] = ()
    mcp_servers: tuple[str, ...] = ()
    """The names of those that are enabled."""
    warnings: tuple[str, ...] = ()
    """Each skill or optional MCP server that was left out, with the reason."""
    prepared: bool = False
    dependencies: tuple[Dependency, ...]
    value_origins: dict[str, ValueOrigin]
    context_values: tuple[ContextValue, ...] = ()
    """What the context file sets."""
    fingerprints: dict[str, str] = Field(default_factory=dict)
    """A hash for each set of hidden options, and each subagent's snapshot id."""
