"""The table of features. Each is imported only for an agent that turns it on."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import cast

from iris_domain.config.agent import AgentConfig
from iris_domain.config.tools import BuiltinTool
from iris_runtime.features.base import Feature

# In the order in which requests carry their tools and their context.
_FEATURES: dict[str, Callable[[AgentConfig], bool]] = {
    "background:Background": lambda config: BuiltinTool.EXEC_BACKGROUND in config.tools.builtin,
    "skills:Skills": lambda config: bool(config.skills and config.skills.enabled),
    "memory:MemoryFeature": lambda config: config.memory.enabled,
    "goals:Goals": lambda config: config.goal.enabled,
    "checklists:Checklists": lambda config: config.todo.enabled,
    "learning:Learning": lambda config: config.evolution.enabled or config.memory.generation.enabled,
    "rewind:Rewind": lambda config: config.session.rewind,
}


def features_of(config: AgentConfig) -> list[type[Feature]]:
    return [_imported(name) for name, is_on in _FEATURES.items() if is_on(config)]


def every_feature() -> list[type[Feature]]:
    return list(map(_imported, _FEATURES))


def _imported(name: str) -> type[Feature]:
    return cast(type[Feature], resolve_name(f"iris_runtime.features.{name}"))
