"""The features' keys: skills, memory, learning, goals and checklists."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field

from iris_domain.config.fields import (
    ADDED_LATER,
    Number,
    Options,
    PathText,
    PositiveCount,
    Ratio,
    Section,
    Text,
    adapter_for,
    defaults_of,
)
from iris_domain.state_files import CHECKLISTS_FOLDER, STATE_FOLDER

TODO_FOLDER = f"{STATE_FOLDER}/{CHECKLISTS_FOLDER}"

ConfigTarget = Literal[
    "system",
    "todo.enabled",
    "compaction.input_budget_tokens",
    "compaction.keep_recent_ratio",
    "compaction.summary_ratio",
    "compaction.timeout_seconds",
    "context_policy.preserve_recent_tool_groups",
    "context_policy.old_result_preview_chars",
]


class SkillsConfig(Section):
    """Agent Skills that the model can load."""

    enabled: bool = False
    root: PathText = ".agents/skills"
    require: tuple[Text, ...] = ()


class MemoryOverviewConfig(Section):
    input_budget_tokens: PositiveCount = 96_000
    max_tokens: PositiveCount = 4096
    system_budget_ratio: Ratio = 0.02


class MemoryGenerationConfig(Section):
    enabled: bool = False
    flush_input_budget_tokens: PositiveCount = 32_000
    flush_output_budget_tokens: PositiveCount = 4000
    dream_input_budget_tokens: PositiveCount = 32_000
    dream_output_budget_tokens: PositiveCount = 4000


class MemoryBackend(StrEnum):
    AUTO = "auto"
    """With the conversations, if their store keeps memory too, and otherwise in SQLite."""
    SQLITE = "sqlite"
    POSTGRES = "postgres"


class MemoryConfig(Section):
    """Facts that are kept across conversations."""

    enabled: bool = False
    root: PathText = ".iris/memory"
    path: PathText = ".iris/memory/memory.db"
    read_namespaces: tuple[Text, ...] = ("project",)
    write_namespace: Text = "project"
    overview: MemoryOverviewConfig = Field(default_factory=defaults_of(MemoryOverviewConfig))
    generation: MemoryGenerationConfig = Field(default_factory=defaults_of(MemoryGenerationConfig))
    backend: Annotated[MemoryBackend | str, adapter_for("memory_store", MemoryBackend), ADDED_LATER] = (
        MemoryBackend.AUTO
    )
    options: Options = Field(default_factory=dict)


class MaintenanceConfig(Section):
    """When background work may begin, and how much of it is done at once."""

    idle_seconds: Annotated[Number, Field(ge=0)] = 300.0
    max_requests: Annotated[PositiveCount, Field(ge=3), ADDED_LATER] = 100


class EvolutionConfig(Section):
    """What the agent may revise after it learns from its runs."""

    enabled: bool = False
    policy_skill: Text | None = None
    skill_max_chars: PositiveCount = 8000
    input_budget_tokens: PositiveCount = 32_000
    output_budget_tokens: PositiveCount = 8000
    prompt_targets: tuple[Text, ...] = ()
    config_targets: tuple[ConfigTarget, ...] = ()
    tests: Annotated[PathText | None, ADDED_LATER] = None


class GoalConfig(Section):
    """An objective that starts run after run."""

    enabled: bool = False
    max_rounds: PositiveCount = 20


class TodoConfig(Section):
    """A checklist for each conversation."""

    enabled: bool = False
