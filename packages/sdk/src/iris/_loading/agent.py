"""The two ways to make an `AgentConfig` from what a person wrote."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from iris._loading.captures import Captures
from iris._loading.context_file import capture_context
from iris._loading.paths import absolute
from iris._loading.problems import explain_errors
from iris._loading.python_objects import installed_adapters
from iris._loading.validation import parse_document
from iris_domain.config.agent import AgentConfig
from iris_domain.config.fields import Loading
from iris_domain.config.source import ConfigSource, KeyLines
from iris_domain.errors import IrisConfigError
from iris_domain.ports.documents import Documents


def read_agent_config(
    path: str | os.PathLike[str], documents: Documents, *, is_child: bool = False
) -> AgentConfig:
    path, captures = absolute(path), Captures(documents)
    config, keys = parse_document(captures.read(path, kind="agent"), AgentConfig, is_child=is_child)
    _refuse_a_lone_tilde(config, keys)
    # Captured now, and judged when a runner is built, along with all else that may be wrong.
    with suppress(IrisConfigError):
        if config.context:
            capture_context(absolute(config.context.path, path.parent), keys, captures)
    named = {
        "mcp": config.mcp.path if config.mcp else None,
        "decision": config.decision.path if config.decision else None,
        "subagent_catalog": config.tools.subagent,
    }
    for kind, given in named.items():
        with suppress(IrisConfigError):
            if given:
                captures.read(absolute(given, path.parent), kind=kind)
    return config.with_source(ConfigSource(path, keys, tuple(captures.used), config.model_dump(mode="json")))


def parse_agent_config(raw_config: dict[str, Any], *, config_path: Path) -> AgentConfig:
    """Validate a mapping as if it were the YAML at `config_path`. No file is read."""
    path = absolute(config_path)
    keys = KeyLines(str(path))
    try:
        config = AgentConfig.model_validate(raw_config, context=Loading(installed_adapters))
    except ValidationError as error:
        raise IrisConfigError(*explain_errors(error, AgentConfig, keys)) from None
    return config.with_source(ConfigSource(path, keys))


def _refuse_a_lone_tilde(config: AgentConfig, keys: KeyLines) -> None:
    """It is the one null that is one character long, and its writer may have meant their home folder."""
    key = "permissions.workspace"
    _, start, _, end = keys.spans.get(key, (0, 0, 0, 0))
    if end - start == 1 and "workspace" not in config.permissions.model_fields_set:
        message = "is ~, which YAML reads as no value. Write ~/ for your home folder, or leave the key out."
        raise IrisConfigError(keys.problem(key, message))
