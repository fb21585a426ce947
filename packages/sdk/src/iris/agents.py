"""An agent's configuration, and the two ways to load one."""

from pathlib import Path

from iris._loading.agent import parse_agent_config, read_agent_config
from iris_documents import FileDocuments
from iris_domain.config.access import (
    BackgroundConfig,
    BubblewrapConfig,
    BubblewrapNetwork,
    CommandConfig,
    CommandMode,
    DockerConfig,
    DockerNetwork,
    LimitsConfig,
    Permission,
    PermissionsConfig,
    SessionBackend,
    SessionConfig,
)
from iris_domain.config.agent import AgentConfig
from iris_domain.config.context import CompactionConfig, ContextPolicyConfig, FileReference, PromptsConfig
from iris_domain.config.features import (
    EvolutionConfig,
    GoalConfig,
    MaintenanceConfig,
    MemoryConfig,
    MemoryGenerationConfig,
    MemoryOverviewConfig,
    SkillsConfig,
    TodoConfig,
)
from iris_domain.config.hosting import ObservabilityConfig, SpeechConfig
from iris_domain.config.model import (
    ApiStyle,
    ModelConfig,
    ModelPrices,
    ModelSettings,
    NamedTool,
    OutputSchema,
    Transport,
)
from iris_domain.config.tools import (
    BuiltinTool,
    HookConfig,
    HookHandler,
    McpConfig,
    McpOverride,
    MiddlewareConfig,
    PythonToolsConfig,
    ToolMiddlewareConfig,
    ToolsConfig,
)

__all__ = [
    "AgentConfig",
    "ApiStyle",
    "BackgroundConfig",
    "BubblewrapConfig",
    "BubblewrapNetwork",
    "BuiltinTool",
    "CommandConfig",
    "CommandMode",
    "CompactionConfig",
    "ContextPolicyConfig",
    "DockerConfig",
    "DockerNetwork",
    "EvolutionConfig",
    "FileReference",
    "GoalConfig",
    "HookConfig",
    "HookHandler",
    "LimitsConfig",
    "MaintenanceConfig",
    "McpConfig",
    "McpOverride",
    "MemoryConfig",
    "MemoryGenerationConfig",
    "MemoryOverviewConfig",
    "MiddlewareConfig",
    "ModelConfig",
    "ModelPrices",
    "ModelSettings",
    "NamedTool",
    "ObservabilityConfig",
    "OutputSchema",
    "Permission",
    "PermissionsConfig",
    "PromptsConfig",
    "PythonToolsConfig",
    "SessionBackend",
    "SessionConfig",
    "SkillsConfig",
    "SpeechConfig",
    "TodoConfig",
    "ToolMiddlewareConfig",
    "ToolsConfig",
    "Transport",
    "load_agent_config",
    "parse_agent_config",
]


def load_agent_config(path: str | Path) -> AgentConfig:
    """Read and validate an agent's YAML. Raises `IrisConfigError` with all of the file's problems."""
    return read_agent_config(path, FileDocuments())
