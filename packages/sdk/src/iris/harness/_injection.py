"""What a host may give a runner."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypedDict

from iris._assembly.container import Container, inject
from iris._assembly.hooks import host_hooks, host_middleware
from iris._assembly.tool_sources import HostTool, host_sources
from iris_domain.context import ContextSource
from iris_domain.errors import nearest
from iris_domain.hooks import Hook, ToolMiddleware
from iris_domain.ports.clock import Clock
from iris_domain.ports.commands import CommandEnv
from iris_domain.ports.decider import Decider
from iris_domain.ports.documents import Documents
from iris_domain.ports.memory import MemoryStore
from iris_domain.ports.model import ModelClient
from iris_domain.ports.speech import ASR
from iris_domain.ports.store import Store
from iris_domain.ports.tracing import Exporter
from iris_domain.tool_servers import ElicitationHandler
from iris_runtime.agent import DepsFactory
from iris_runtime.listeners import Listener
from iris_runtime.tools.open_questions import OpenQuestions


class Injected(TypedDict, total=False):
    """One keyword for each port, and the host's additions. `None` means not injected."""

    store: Store | None
    memory_store: MemoryStore | None
    model_client: ModelClient | None
    documents: Documents | None
    clock: Clock | None
    tools: Iterable[HostTool] | None
    command_env: CommandEnv | None
    decider: Decider | None
    exporter: Exporter | None
    asr: ASR | None
    hooks: Iterable[Hook] | None
    tool_middlewares: Iterable[ToolMiddleware] | None
    api_key: str | None
    context_source: ContextSource | None
    listeners: Iterable[Listener] | None
    deps_factory: DepsFactory | None
    mcp_servers: Mapping[str, Mapping[str, Any]] | None
    elicitation_handler: ElicitationHandler | Literal["wait"] | None


_LISTS = ("tools", "hooks", "tool_middlewares", "listeners")


def container_with(injected: Injected) -> Container:
    for name in injected.keys() - Injected.__annotations__.keys():
        hint = f" Did you mean '{match}'?" if (match := nearest(name, Injected.__annotations__)) else ""
        raise TypeError(f"A runner takes no argument '{name}'.{hint}")
    for name, value in injected.items():
        if name in _LISTS and value is not None and not isinstance(value, Iterable):
            raise TypeError(f"{name}= takes a list.")
        if name == "deps_factory":
            if not (value is None or callable(value)):
                raise TypeError("deps_factory= takes a function of a run's owner and its metadata.")
        elif name == "elicitation_handler":
            if not (value in (None, "wait") or callable(value)):
                raise TypeError('elicitation_handler= takes a function, or "wait".')
        elif name != "api_key" and isinstance(value, str | os.PathLike | type):
            raise TypeError(
                f"{name}= takes {'a list' if name in _LISTS else 'an object'}, not a name or a class."
            )
    container, given = Container(), dict[str, Any](injected)
    for name, check in (
        ("tools", host_sources),
        ("hooks", host_hooks),
        ("tool_middlewares", host_middleware),
    ):
        if given.get(name) is not None:
            given[name] = check(given[name])
    if given.get("elicitation_handler") == "wait":
        given["elicitation_handler"] = OpenQuestions()
    inject(container, **given)
    return container
