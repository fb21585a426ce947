"""The built-in model clients, for a host to wrap."""

from typing import TYPE_CHECKING

from iris._lazy import lazy_exports
from iris_domain.model.endpoint import ModelEndpoint

if TYPE_CHECKING:
    from iris_direct import DirectModelClient
    from iris_litellm import LiteLLMModelClient
    from iris_local import LocalModelClient
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "DirectModelClient": "iris_direct",
            "LiteLLMModelClient": "iris_litellm",
            "LocalModelClient": "iris_local",
        },
    )

__all__ = ["DirectModelClient", "LiteLLMModelClient", "LocalModelClient", "ModelEndpoint"]
