"""Iris: a local-first, configuration-first kit for LLM agents."""

from typing import TYPE_CHECKING

from iris._lazy import lazy_exports

__version__ = "0.1.0"

if TYPE_CHECKING:
    from iris._process.config import ProviderConfig
    from iris._process.environment import Config
    from iris._process.settings import get_config, init_config, reset
    from iris.exceptions import IrisConfigError
    from iris.harness import AgentRunner
    from iris.tools import tool
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "AgentRunner": "iris.harness",
            "Config": "iris._process.environment",
            "IrisConfigError": "iris.exceptions",
            "ProviderConfig": "iris._process.config",
            "get_config": "iris._process.settings",
            "init_config": "iris._process.settings",
            "reset": "iris._process.settings",
            "tool": "iris.tools",
        },
    )

__all__ = [
    "AgentRunner",
    "Config",
    "IrisConfigError",
    "ProviderConfig",
    "__version__",
    "get_config",
    "init_config",
    "reset",
    "tool",
]
