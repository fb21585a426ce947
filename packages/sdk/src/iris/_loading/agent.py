"""The two ways to make an `AgentConfig` from what a person wrote."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from iris._loading.captures import Captures
from iris._loading.context_file import capture_context
from iris._loading.extending import merged, read_layers, rebase_paths
from iris._loading.paths import absolute
from iris._loading.problems import MAX_PROBLEMS, explain_errors
from iris._loading.python_objects import installed_adapters
from iris._loading.substitution import Substitution, only_names_a_variable
from iris._loading.validation import validated
from iris._loading.yaml_reader import YamlFile, dotted
from iris_domain.config.agent import AgentConfig
from iris_domain.config.fields import Loading
from iris_domain.config.origins import leaves
from iris_domain.config.source import ConfigSource, KeyLines
from iris_domain.documents import SourceDocument
from iris_domain.errors import IrisConfigError
from iris_domain.ports.documents import Documents


def read_agent_config(
    path: str | os.PathLike[str], documents: Documents, *, is_child: bool = False
) -> AgentConfig:
    path, captures = absolute(path), Captures(documents)
    config = parse_agent(captures.read(path, kind="agent"), captures, is_child=is_child)
    keys = config.source.keys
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
    return config.with_source(replace(config.source, path=path, documents=tuple(captures.used)))


def parse_agent(document: SourceDocument, captures: Captures, *, is_child: bool = False) -> AgentConfig:
    """With the files that it extends, and its variables filled in."""
    substitution = Substitution()
    layers = read_layers(document, captures, substitution)
    file = merged(layers, substitution)
    substitution.apply(file)
    if unfilled := [problem for problem in file.problems if problem.key in substitution.keys]:
        raise IrisConfigError(*unfilled[:MAX_PROBLEMS])
    rebase_paths(file)
    config = validated(file, AgentConfig, is_child=is_child)
    for layer in layers:
        _refuse_a_lone_tilde(config, layer.keys)
    loaded = config.model_dump(mode="json")
    # As validated where that is what the file says, since a number may have been taken as text.
    own = {key: value for key, value in leaves(loaded) if key not in substitution.keys}
    stated = (
        ConfigSource(
            keys=layer.keys,
            loaded={
                key: own[key] if key in own and file.keys.file_of(key) == layer.keys.file else text
                for key, text in _as_typed(layer)
                if not only_names_a_variable(text)
            },
        )
        for layer in layers
    )
    return config.with_source(
        ConfigSource(
            keys=file.keys,
            loaded=loaded,
            layers=tuple(stated),
            variables=substitution.origins,
            secrets=frozenset(substitution.secrets),
        )
    )


def _as_typed(layer: YamlFile) -> Iterable[tuple[str, Any]]:
    return (dict(leaves(layer.data)) | {dotted(path): text for path, text in layer.typed.items()}).items()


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
