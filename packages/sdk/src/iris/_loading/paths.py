"""What each path in a configuration is relative to."""

import os
from pathlib import Path
from typing import NamedTuple, Self

from iris_domain.config.agent import AgentConfig


def absolute(given: str | os.PathLike[str], base: Path | None = None) -> Path:
    """Expands `~`. Symbolic links stay, so a linked YAML's paths are relative to the link."""
    # A path with a base was written in a file, and perhaps on Windows.
    if base and isinstance(given, str):
        given = given.replace("\\", "/")
    return Path(os.path.abspath(Path(base or "", os.path.expanduser(given))))  # noqa: PTH100, PTH111


class AgentPaths(NamedTuple):
    config_path: Path | None
    base: Path
    """For the workspace and the store: the folder of `config_path`, or the working directory."""
    declared_in: Path
    """For the files and modules that a YAML names: that YAML's folder."""
    workspace: Path

    @classmethod
    def of(cls, config: AgentConfig, config_path: str | os.PathLike[str] | None) -> Self:
        path = None if config_path is None else absolute(config_path)
        base = path.parent if path else Path.cwd()
        declaring = config.source.path
        workspace = absolute(config.permissions.workspace, base).resolve()
        return cls(path, base, declaring.parent if declaring else base, workspace)
