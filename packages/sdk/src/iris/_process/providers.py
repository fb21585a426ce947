"""The providers that Iris knows without being told."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from iris_domain.model.vendors import Vendor, vendor_of

LOCAL = "local"
TAVILY = "tavily"


# LiteLLM's own `ollama` drops the tools.
_RENAMED = {"ollama": "ollama_chat"}


@cache
def builtin_names() -> frozenset[str]:
    """From a list, because asking LiteLLM costs seconds. A test holds the list to LiteLLM's."""
    listed = Path(__file__).with_name("litellm_providers.txt").read_text(encoding="utf-8").split()
    return frozenset((*listed, LOCAL))


def litellm_name(provider: str) -> str:
    return _RENAMED.get(provider, provider)


def builtin_provider(name: str) -> Vendor:
    vendor = vendor_of(litellm_name(name))
    return vendor if vendor.base_url else vendor._replace(key_variables=(f"{variable_name(name)}_API_KEY",))


@cache
def vendor_key_variables() -> frozenset[str]:
    return frozenset(
        variable for name in builtin_names() for variable in builtin_provider(name).key_variables
    )


def variable_name(provider: str) -> str:
    """How a provider's name is written in an environment variable."""
    return re.sub(r"\W", "_", provider).upper()


def key_for(provider: str, entries: Mapping[str, object]) -> str | None:
    """The entry for a provider, whose name a variable can spell only roughly."""
    if provider in entries:
        return provider
    return next((name for name in entries if variable_name(name) == variable_name(provider)), None)
