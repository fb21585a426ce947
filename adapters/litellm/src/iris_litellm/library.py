"""Imports LiteLLM without letting it read a .env, download, print or change the environment."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from types import ModuleType

_WHILE_IMPORTING = {
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_OFFLINE_MODE": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
}
_SET_BY_LITELLM = ("TIKTOKEN_CACHE_DIR",)
_LOGGERS = ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy")

_lock = threading.Lock()
_litellm: ModuleType | None = None


def known_providers() -> frozenset[str]:
    """The providers that LiteLLM knows by name. It imports LiteLLM, which takes seconds."""
    return frozenset(getattr(name, "value", name) for name in load_litellm().provider_list)


def load_litellm() -> ModuleType:
    global _litellm
    with _lock:
        if _litellm is None:
            with _import_environment():
                _litellm = _import_quietly()
        return _litellm


def _import_quietly() -> ModuleType:
    if "LITELLM_LOG" not in os.environ:
        for name in _LOGGERS:
            logging.getLogger(name).disabled = True
    litellm = import_module("litellm")
    vars(litellm).update(suppress_debug_info=True, disable_hf_tokenizer_download=True)
    # These load at their first use, when the variables that keep them local would be gone.
    import_module("litellm.anthropic_beta_headers_manager").reload_beta_headers_config()
    import_module("litellm.litellm_core_utils.default_encoding")
    return litellm


@cache
def load_openai_tokenizer() -> None:
    """LiteLLM counts with it when a reply has no usage. Later, it would be downloaded, not read from disk."""
    bundled = import_module("litellm.litellm_core_utils.default_encoding").cache_dir
    with _lock, _import_environment():
        os.environ["TIKTOKEN_CACHE_DIR"] = bundled
        import_module("tiktoken").get_encoding("o200k_base")


@contextmanager
def _import_environment() -> Iterator[None]:
    before = {name: os.environ.get(name) for name in (*_WHILE_IMPORTING, *_SET_BY_LITELLM)}
    os.environ.update(_WHILE_IMPORTING)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
