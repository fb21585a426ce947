"""Putting the process configuration together from its layers, and holding it."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ValidationError

from iris._loading.paths import absolute
from iris._loading.problems import explain_errors
from iris._process.config import ConfigValues
from iris._process.providers import key_for
from iris._process.variables import Variable, Variables, environment_variables, read_dotenv
from iris_documents import FileDocuments
from iris_domain.config.origins import OriginKind, ValueOrigin, leaves
from iris_domain.config.source import KeyLines
from iris_domain.errors import ConfigProblem, IrisConfigError

if TYPE_CHECKING:
    from iris._process.environment import Config

_PREFIX = "IRIS_"


@dataclass(frozen=True, repr=False)
class Settings:
    config: ConfigValues
    origins: Mapping[str, ValueOrigin]
    """For each dotted key that is not a default."""
    dotenv_path: Path | None
    dotenv: Variables

    @cached_property
    def public(self) -> "Config":
        from iris._process.environment import Config

        # `Config(...)` would read the environment again.
        return Config.model_construct(self.config.model_fields_set, **dict(self.config))


_lock = threading.Lock()
_initialised: Settings | None = None


def init_config(*, env_file: str | None = None, **kwargs: Any) -> "Config":
    """Set the process configuration, once. Arguments beat the environment, which beats `env_file`."""
    global _initialised
    with _lock:
        if _initialised:
            raise IrisConfigError("init_config() has already been called. Call reset() first to start over.")
        _initialised = _read(env_file, kwargs)
        return _initialised.public


def get_config() -> "Config":
    if _initialised is None:
        raise IrisConfigError("There is no process configuration yet. Call init_config() first.")
    return _initialised.public


def reset() -> None:
    """Forget the process configuration. Runners that exist keep the one they were built with."""
    global _initialised
    _initialised = None


def current_settings() -> Settings:
    """Without `init_config`, a runner reads the environment for itself."""
    return _initialised or _read(None, {})


def _read(env_file: str | None, arguments: dict[str, Any]) -> Settings:
    path = None if env_file is None else absolute(env_file)
    dotenv = read_dotenv(FileDocuments().read(path, kind="dotenv")) if path else {}
    values: dict[str, Any] = {}
    origins: dict[str, ValueOrigin] = {}
    environment = environment_variables(named=lambda name: name.startswith(_PREFIX))
    # In order of name, so that a nested variable refines one that holds a whole JSON object.
    for name, variable in (*sorted(dotenv.items()), *sorted(environment.items())):
        if name.startswith(_PREFIX):
            _overlay(values, origins, _layer_of(name, variable), variable.origin)
    explicit = {name: _as_plain(value) for name, value in arguments.items()}
    _overlay(values, origins, explicit, ValueOrigin(kind=OriginKind.PYTHON))
    try:
        return Settings(ConfigValues.model_validate(values), origins, path, dotenv)
    except ValidationError as error:
        problems = explain_errors(error, ConfigValues, KeyLines())
        raise IrisConfigError(
            *(_placed(problem, origins.get(problem.key or "")) for problem in problems)
        ) from None


def _layer_of(name: str, variable: Variable) -> dict[str, Any]:
    from iris._process.environment import read_variable

    try:
        return read_variable(name, variable.value)
    except ValueError:
        problem = ConfigProblem(
            message="must be a JSON object. Or set each part with its own __NAME variable."
        )
        raise IrisConfigError(_placed(problem, variable.origin)) from None


def _overlay(
    values: dict[str, Any], origins: dict[str, ValueOrigin], layer: dict[str, Any], origin: ValueOrigin
) -> None:
    for table in ("providers", "provider_api_keys"):
        if isinstance(earlier := values.get(table), dict) and isinstance(entries := layer.get(table), dict):
            # A variable can spell a provider's name only roughly.
            layer[table] = {key_for(str(name), earlier) or name: entry for name, entry in entries.items()}
    origins.update((key, origin) for key, _ in leaves(layer))
    _merge(values, layer)


def _merge(base: dict[str, Any], layer: dict[str, Any]) -> None:
    for key, value in layer.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            _merge(base[key], value)
        else:
            base[key] = value


def _as_plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_unset=True)
    return {key: _as_plain(item) for key, item in value.items()} if isinstance(value, Mapping) else value


def _placed(problem: ConfigProblem, origin: ValueOrigin | None) -> ConfigProblem:
    if origin is None or origin.variable is None:
        return problem
    return problem.model_copy(update={"file": origin.file, "line": origin.line, "key": origin.variable})
