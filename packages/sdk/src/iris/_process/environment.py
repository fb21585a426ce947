"""All that uses pydantic-settings. It is slow to import, and many processes set no `IRIS_` variable."""

from collections.abc import Mapping
from typing import Any

from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from iris._process.config import ConfigValues


class Config(BaseSettings, ConfigValues):
    """What belongs to the process and not to one agent. `init_config` makes it."""

    model_config = SettingsConfigDict(
        env_prefix="IRIS_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        case_sensitive=False,
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
        defer_build=True,
    )


def read_variable(name: str, value: str) -> dict[str, Any]:
    """One at a time, so that each value's origin is known. Raises `ValueError`."""
    return _OneVariable({name.lower(): value})()


class _OneVariable(EnvSettingsSource):
    def __init__(self, variable: Mapping[str, str]) -> None:
        self._variable = variable
        super().__init__(Config)

    def _load_env_vars(self) -> Mapping[str, str | None]:
        return self._variable
