"""The tool sources that a configuration names, and those that a host adds."""

from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack
from typing import Any

from iris._assembly import adapters
from iris._assembly.workspace import workspace_problems
from iris._loading.agent_files import AgentFiles
from iris._loading.paths import AgentPaths
from iris._loading.python_objects import load_callable
from iris._process.settings import Settings
from iris_domain.cleaning import Cleaner
from iris_domain.config.agent import AgentConfig
from iris_domain.config.tools import BuiltinTool
from iris_domain.errors import ConfigProblem, IrisConfigError, describe_exception
from iris_domain.ports.tools import ToolSource
from iris_runtime.commands.running import CommandPlace
from iris_runtime.features.base import Boundaries, Feature

HostTool = ToolSource | Callable[..., Any]


def configured_sources(
    files: AgentFiles,
    settings: Settings,
    features: Iterable[Feature],
    mcp: ToolSource | None,
    cleaner: Cleaner,
    closing: AsyncExitStack,
    boundaries: Callable[[], Boundaries],
    command_place: Callable[[], CommandPlace],
) -> list[ToolSource]:
    config, paths = files.config, files.paths
    python_sources, problems = _python_sources(config, paths)
    sources, builtin = list[ToolSource](), config.tools.builtin
    problems += workspace_problems(files)
    if problems:
        raise IrisConfigError(*problems)
    if config.tools.builtin_of("file"):
        sources.append(adapters.file_tools(files, boundaries(), cleaner))
    if BuiltinTool.EXEC_COMMAND in builtin:
        from iris_runtime.commands.tools import ShellTool

        sources.append(ShellTool(command_place(), config.permissions.allow_commands))
    if BuiltinTool.EXEC_PYTHON in builtin:
        from iris_runtime.commands.tools import PythonTool

        sources.append(PythonTool(command_place()))
    if BuiltinTool.HUMAN_ASK in builtin:
        from iris_runtime.tools.questions import QuestionTool

        sources.append(QuestionTool())
    if enabled := config.tools.builtin_of("web"):
        sources.append(adapters.web_tools(enabled, settings.config, cleaner, closing))
    sources += (source for feature in features for source in feature.described_tools)
    return [*sources, *python_sources, *([mcp] if mcp else [])]


def host_sources(tools: Iterable[HostTool]) -> list[ToolSource]:
    sources = []
    for tool in tools:
        if isinstance(tool, type) or not (isinstance(tool, ToolSource) or callable(tool)):
            raise IrisConfigError(f"tools= takes functions and tool sources, not a {type(tool).__name__}.")
        sources.append(tool if isinstance(tool, ToolSource) else adapters.function_tools([tool]))
    return sources


def _python_sources(config: AgentConfig, paths: AgentPaths) -> tuple[list[ToolSource], list[ConfigProblem]]:
    keys, sources, problems = config.source.keys, [], []
    for kind, references in config.tools.python:
        for index, reference in enumerate(references):
            key = f"tools.python.{kind}.{index}"
            try:
                found = load_callable(reference, paths.declared_in, keys, key)
                functions = [found] if kind == "functions" else adapters.registered_functions(found)
                sources.append(adapters.function_tools(functions))
            except IrisConfigError as error:
                problems += [p if p.key else keys.problem(key, p.message) for p in error.problems]
            except Exception as error:
                problems.append(keys.problem(key, f"the registrar failed: {describe_exception(error)}"))
    return sources, problems
