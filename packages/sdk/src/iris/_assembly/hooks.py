"""The hooks and middleware that a configuration names, and those that a host adds."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from iris._loading.paths import AgentPaths
from iris._loading.python_objects import call_factory, load_callable
from iris_domain.config.agent import AgentConfig
from iris_domain.errors import ConfigProblem, IrisConfigError
from iris_domain.hooks import Hook, ToolMiddleware
from iris_runtime.commands.running import CommandPlace


def configured_hooks(
    config: AgentConfig, paths: AgentPaths, command_place: Callable[[], CommandPlace]
) -> list[Hook]:
    hooks, problems = [], list[ConfigProblem]()
    for index, declared in enumerate(config.hooks):
        handler, key = declared.handler, f"hooks.{index}.handler.factory"
        try:
            if handler.command:
                from iris_runtime.hooks.command_handler import CommandHandler

                made = CommandHandler(command_place(), handler.command).handle
            else:
                made = _make(config, paths, key, handler.factory or "", handler.options, "__call__")
            hooks.append(Hook(**declared.model_dump(exclude={"handler"}), handler=made))
        except IrisConfigError as error:
            problems += error.problems
    if problems:
        raise IrisConfigError(*problems)
    return hooks


def configured_middleware(config: AgentConfig, paths: AgentPaths) -> list[ToolMiddleware]:
    return [
        _make(config, paths, f"middleware.tools.{index}.factory", one.factory, one.options, "wrap_tool_call")
        for index, one in enumerate(config.middleware.tools)
    ]


def host_hooks(hooks: Iterable[Hook]) -> list[Hook]:
    hooks = list(hooks)
    if not all(isinstance(hook, Hook) for hook in hooks):
        raise IrisConfigError("hooks= takes iris.hooks.Hook(name=..., event=..., handler=...) objects.")
    return hooks


def host_middleware(chain: Iterable[ToolMiddleware]) -> list[ToolMiddleware]:
    chain = list(chain)
    if any(isinstance(one, type) or not hasattr(one, "wrap_tool_call") for one in chain):
        raise IrisConfigError("tool_middlewares= takes objects that have a wrap_tool_call method.")
    return chain


def _make(
    config: AgentConfig, paths: AgentPaths, key: str, reference: str, options: Mapping[str, Any], method: str
) -> Any:
    keys = config.source.keys
    return call_factory(load_callable(reference, paths.declared_in, keys, key), options, [method], keys, key)
