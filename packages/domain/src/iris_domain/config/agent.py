"""An agent's whole configuration, and the rules that span its keys."""

from typing import Annotated, Any, Self

from pydantic import Field, PrivateAttr, ValidationInfo, field_validator

from iris_domain.config.access import (
    CommandConfig,
    LimitsConfig,
    Permission,
    PermissionsConfig,
    SessionConfig,
)
from iris_domain.config.context import CompactionConfig, ContextPolicyConfig, FileReference, PromptsConfig
from iris_domain.config.features import (
    EvolutionConfig,
    GoalConfig,
    MaintenanceConfig,
    MemoryConfig,
    SkillsConfig,
    TodoConfig,
)
from iris_domain.config.fields import ADDED_LATER, Reference, Section, Text, defaults_of, rule_error
from iris_domain.config.hosting import ObservabilityConfig, SpeechConfig
from iris_domain.config.model import ModelField
from iris_domain.config.source import ConfigSource
from iris_domain.config.tools import HookConfig, McpConfig, MiddlewareConfig, ToolsConfig


class AgentConfig(Section):
    """One agent: its model, context, tools, permissions, storage and optional capabilities."""

    name: Text
    description: Annotated[Text | None, ADDED_LATER] = None
    model: ModelField
    system: Text | None = None
    context: FileReference | None = Field(default=None, validate_default=True)
    tools: ToolsConfig = Field(default_factory=defaults_of(ToolsConfig))
    permissions: PermissionsConfig = Field(default_factory=defaults_of(PermissionsConfig))
    session: SessionConfig = Field(default_factory=defaults_of(SessionConfig))
    compaction: CompactionConfig = Field(default_factory=defaults_of(CompactionConfig))
    context_policy: ContextPolicyConfig = Field(default_factory=defaults_of(ContextPolicyConfig))
    skills: SkillsConfig | None = None
    mcp: McpConfig | None = None
    decision: FileReference | None = None
    hooks: tuple[HookConfig, ...] = ()
    middleware: MiddlewareConfig = Field(default_factory=defaults_of(MiddlewareConfig))
    command: CommandConfig = Field(default_factory=defaults_of(CommandConfig), validate_default=True)
    memory: MemoryConfig = Field(default_factory=defaults_of(MemoryConfig), validate_default=True)
    prompts: PromptsConfig = Field(default_factory=defaults_of(PromptsConfig))
    maintenance: MaintenanceConfig = Field(default_factory=defaults_of(MaintenanceConfig))
    evolution: EvolutionConfig = Field(default_factory=defaults_of(EvolutionConfig))
    goal: GoalConfig = Field(default_factory=defaults_of(GoalConfig))
    todo: TodoConfig = Field(default_factory=defaults_of(TodoConfig))
    observability: ObservabilityConfig = Field(default_factory=defaults_of(ObservabilityConfig))
    speech: SpeechConfig = Field(default_factory=defaults_of(SpeechConfig))
    limits: Annotated[LimitsConfig, ADDED_LATER] = Field(default_factory=defaults_of(LimitsConfig))
    deps_factory: Annotated[Reference | None, ADDED_LATER] = None

    _source: ConfigSource = PrivateAttr(default_factory=ConfigSource)

    def __eq__(self, other: object) -> bool:
        """Equal values make equal configurations, wherever they were read."""
        return isinstance(other, AgentConfig) and self.__dict__ == other.__dict__

    @property
    def source(self) -> ConfigSource:
        return self._source

    def with_source(self, source: ConfigSource) -> Self:
        copy = self.model_copy()
        copy._source = source  # noqa: SLF001 - it is of this very class
        return copy

    @property
    def runs_commands(self) -> bool:
        return bool(self.tools.builtin_of("exec")) or any(hook.handler.command for hook in self.hooks)

    # The rules below are field validators so that they are reported along with other errors.
    # `info.data` lacks a key that is itself invalid, and the rule then has nothing to say.

    @field_validator("context")
    @classmethod
    def _system_or_context(cls, context: FileReference | None, info: ValidationInfo) -> FileReference | None:
        if context is None and info.data.get("system", "") is None:
            raise rule_error("is required, unless context names a context file", key="system")
        if context is not None and info.data.get("system"):
            raise rule_error("can't be used together with system. Keep one of them.")
        return context

    @field_validator("command")
    @classmethod
    def _read_only_needs_a_sandbox(cls, command: CommandConfig, info: ValidationInfo) -> CommandConfig:
        tools, permissions = info.data.get("tools"), info.data.get("permissions")
        read_only = permissions and permissions.writes is Permission.DENY
        # A child's commands run where its parent's do.
        can_write = not command.is_sandboxed and not (info.context and info.context.is_child)
        if tools and tools.builtin_of("exec") and read_only and can_write:
            raise rule_error(
                f"{command.mode} commands could write despite permissions.writes: deny. "
                "Remove the exec tools, or set command.mode: docker or bubblewrap.",
                key="tools.builtin",
            )
        return command

    @field_validator("memory")
    @classmethod
    def _memory_tools_need_memory(cls, memory: MemoryConfig, info: ValidationInfo) -> MemoryConfig:
        if (tools := info.data.get("tools")) and tools.builtin_of("memory") and not memory.enabled:
            raise rule_error("the memory tools need memory.enabled: true", key="tools.builtin")
        return memory

    @field_validator("evolution")
    @classmethod
    def _evolution_needs_skills(cls, evolution: EvolutionConfig, info: ValidationInfo) -> EvolutionConfig:
        if evolution.enabled and "skills" in info.data and not getattr(info.data["skills"], "enabled", False):
            raise rule_error("needs skills.enabled: true", key="evolution.enabled")
        return evolution

    @field_validator("goal", "todo")
    @classmethod
    def _needs_context_policy(cls, section: Any, info: ValidationInfo) -> Any:
        policy = info.data.get("context_policy")
        if section.enabled and policy and not policy.enabled:
            raise rule_error("needs context_policy.enabled: true", key=f"{info.field_name}.enabled")
        return section
