"""A workspace that doesn't exist yet is made before the first run."""

import os
from collections.abc import Iterator

from iris._loading.agent_files import AgentFiles
from iris_domain.errors import ConfigProblem, IrisConfigError

_KEY = "permissions.workspace"


def workspace_problems(files: AgentFiles) -> Iterator[ConfigProblem]:
    workspace = files.paths.workspace
    nearest = next(filter(os.path.lexists, (workspace, *workspace.parents)), None)
    if files.works_in_files and nearest and not nearest.is_dir():
        yield files.config.source.keys.problem(_KEY, f"{nearest} is not a folder. Name another.")


def workspace_warnings(files: AgentFiles) -> Iterator[ConfigProblem]:
    if files.works_in_files and not os.path.lexists(workspace := files.paths.workspace):
        yield files.config.source.keys.problem(_KEY, f"{workspace} doesn't exist. The first run makes it.")


def make_workspace(files: AgentFiles) -> None:
    try:
        if files.works_in_files:
            files.paths.workspace.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        message = f"{files.paths.workspace} can't be made: {error.strerror}. Create it, or name another."
        raise IrisConfigError(files.config.source.keys.problem(_KEY, message)) from None
