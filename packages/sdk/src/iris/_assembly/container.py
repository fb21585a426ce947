"""The container. Each runner has its own, and injecting a port overrides that port's provider."""

import os
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack
from pathlib import PurePosixPath
from typing import Any

from iris._assembly import adapters
from iris._assembly.boundaries import boundaries
from iris._assembly.decider import configured_decider
from iris._assembly.hooks import configured_hooks, configured_middleware
from iris._assembly.injector import containers, providers
from iris._assembly.tool_sources import configured_sources
from iris._loading.agent_files import AgentFiles, read_agent_files
from iris._loading.paths import AgentPaths, absolute
from iris._loading.prompts import read_prompts
from iris._process.model_access import ModelAccess, resolve_model_access
from iris._process.providers import LOCAL
from iris._process.secrets import known_secrets, passed_variables, variables_without
from iris._process.settings import Settings, current_settings
from iris_domain.cleaning import Cleaner
from iris_domain.config.access import SessionBackend
from iris_domain.config.agent import AgentConfig
from iris_domain.context import ContextSource
from iris_domain.hooks import Hook, ToolMiddleware
from iris_domain.ports.commands import CommandEnv
from iris_domain.ports.documents import Documents
from iris_domain.ports.tools import ToolSource
from iris_domain.ports.tracing import Exporter
from iris_runtime.commands.place import CommandPlace
from iris_runtime.context.prompt_set import PromptSet
from iris_runtime.listeners import Listener
from iris_runtime.model.attempts import ModelCaller
from iris_runtime.tracing.tracer import Tracer

# What a subagent has of its parent's, beside a model client that was injected.
_SHARED = (
    "settings",
    "secrets",
    "cleaner",
    "closing",
    "documents",
    "clock",
    "store",
    "boundaries",
    "command_env",
    "exporter",
)


def _model_access(config: AgentConfig, settings: Settings, api_key: str | None) -> ModelAccess | None:
    """`None` for the in-process model, which has no endpoint."""
    if config.model.provider.lower() == LOCAL:
        return None
    return resolve_model_access(config, settings, api_key, adapters.litellm_providers)


def _files(
    config: AgentConfig, paths: AgentPaths, documents: Documents, settings: Settings, api_key: str | None
) -> AgentFiles:
    def variables() -> dict[str, str]:
        return {name: variable.value for name, variable in settings.dotenv.items()} | dict(os.environ)

    files = read_agent_files(config, paths, documents, variables)
    for member in files.family:
        if member.skills.entries:
            member.skills = member.skills.shortened(Cleaner(_secrets(files, settings, api_key)))
    return files


def _secrets(files: AgentFiles, settings: Settings, api_key: str | None) -> set[str]:
    secrets = set[str]()
    for member in files.family:
        secrets |= {
            *known_secrets(member.config, settings, api_key),
            *(member.mcp.secrets if member.mcp else ()),
        }
    return secrets


def _tracer(config: AgentConfig, exporter: Callable[[], Exporter | None], cleaner: Cleaner) -> Tracer:
    return Tracer(exporter() if config.observability.enabled else None, config.observability, cleaner)


def _prompts(config: AgentConfig, paths: AgentPaths, documents: Documents) -> PromptSet:
    return read_prompts(documents, absolute(config.prompts.root, paths.workspace))


def _command_place(
    config: AgentConfig, env: CommandEnv, folder: PurePosixPath, cleaner: Cleaner
) -> CommandPlace:
    return CommandPlace(env, folder, config.command.timeout_seconds, cleaner)


class Container(containers.DeclarativeContainer):
    config = providers.Dependency(instance_of=AgentConfig)
    paths = providers.Dependency(instance_of=AgentPaths)
    api_key: providers.Object[str | None] = providers.Object(None)

    # Closes what the providers below build. What is injected never reaches it.
    closing: providers.Singleton[AsyncExitStack[Any]] = providers.Singleton(AsyncExitStack)
    settings = providers.Singleton(current_settings)
    documents = providers.Singleton(adapters.file_documents)
    files = providers.Singleton(_files, config, paths, documents, settings, api_key)
    secrets = providers.Singleton(_secrets, files, settings, api_key)
    cleaner = providers.Singleton(Cleaner, secrets)
    prompts_now = providers.Callable(_prompts, config, paths, documents)
    prompts = providers.Singleton(_prompts, config, paths, documents)

    clock = providers.Singleton(adapters.system_clock)
    store = providers.Singleton(adapters.store, config, paths, settings, closing)
    database_memory = providers.Singleton(adapters.database_memory, config, settings, closing)
    memory_store = providers.Singleton(adapters.memory_store, config, paths, database_memory, closing)
    exporter = providers.Singleton(adapters.exporter, settings.provided.config, cleaner, closing)
    tracer = providers.Singleton(_tracer, config, exporter.provider, cleaner)
    asr = providers.Singleton(adapters.asr, config.provided.speech, paths.provided.declared_in, closing)
    model_access = providers.Singleton(_model_access, config, settings, api_key)
    model_client = providers.Singleton(adapters.model_client, model_access, paths, cleaner, closing)
    model_caller = providers.Singleton(
        ModelCaller, model_client, config.provided.model, clock, cleaner, tracer
    )
    decider_caller: providers.Dependency[ModelCaller] = providers.Dependency()
    decider = providers.Singleton(
        configured_decider, files, decider_caller.provider, prompts.provider, closing
    )

    tools: providers.Object[list[ToolSource]] = providers.Object([])
    hooks: providers.Object[list[Hook]] = providers.Object([])
    tool_middlewares: providers.Object[list[ToolMiddleware]] = providers.Object([])
    context_source: providers.Object[ContextSource | None] = providers.Object(None)
    listeners: providers.Object[Iterable[Listener]] = providers.Object(())

    boundaries = providers.Singleton(boundaries, files, settings, store, tools, hooks, tool_middlewares)
    command_variables = providers.Callable(variables_without, secrets)
    passed_variables = providers.Callable(passed_variables, config, settings)
    command_env = providers.Singleton(
        adapters.command_env,
        config,
        paths,
        files,
        boundaries.provider,
        command_variables.provider,
        passed_variables,
        closing,
    )
    command_folder = providers.Object(PurePosixPath())
    command_place = providers.Singleton(_command_place, config, command_env, command_folder, cleaner)
    mcp_tools = providers.Singleton(adapters.mcp_tools, files, cleaner, closing)
    configured_tools = providers.Singleton(
        configured_sources,
        files,
        settings,
        documents,
        mcp_tools,
        cleaner,
        closing,
        boundaries.provider,
        command_place.provider,
    )
    configured_hooks = providers.Singleton(configured_hooks, config, paths, command_place.provider)
    configured_middleware = providers.Singleton(configured_middleware, config, paths)


def inject(container: Container, **values: object) -> None:
    """`None` means not injected."""
    for name, value in values.items():
        if value is not None:
            container.providers[name].override(providers.Object(value))


def is_injected(provider: Any) -> bool:
    """What a child shares has its parent's origin."""
    if not provider.overridden:
        return False
    return isinstance(provider.last_overriding, providers.Object) or is_injected(provider.last_overriding)


def sharing(parent: Container, files: AgentFiles) -> Container:
    """A container for another agent or model under `parent`."""
    child = Container()
    for name in (*_SHARED, *["model_client"] * is_injected(parent.model_client)):
        child.providers[name].override(parent.providers[name])
    # A child may run on any machine that its parent does, so its memory can't be a file on one of them.
    if parent.config().session.backend is SessionBackend.POSTGRES:
        child.database_memory.override(parent.database_memory)
    folder = PurePosixPath(*files.paths.workspace.relative_to(parent.paths().workspace).parts)
    # The host's key is for one endpoint, and goes to no other.
    ours, theirs = ((c.model.provider, c.model.base_url) for c in (parent.config(), files.config))
    api_key = parent.api_key() if ours == theirs else None
    inject(child, config=files.config, paths=files.paths, files=files, command_folder=folder, api_key=api_key)
    return child
