"""The container. Each runner has its own, and injecting a port overrides that port's provider."""

import os
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import Any

from dependency_injector import containers, providers

from iris._assembly import adapters
from iris._assembly.boundaries import boundaries
from iris._assembly.decider import configured_decider
from iris._assembly.hooks import configured_hooks, configured_middleware
from iris._assembly.model_limits import model_facts, vendor_name, within_the_window
from iris._assembly.open_ports import Adapters, Choice
from iris._assembly.tool_sources import configured_sources
from iris._loading.agent_files import AgentFiles, add_mcp_servers, read_agent_files
from iris._loading.paths import AgentPaths, absolute
from iris._loading.prompts import read_prompts
from iris._loading.python_objects import load_callable
from iris._process.model_access import ModelAccess, resolve_model_access
from iris._process.providers import LOCAL
from iris._process.secrets import configured_secrets, known_secrets, passed_variables, variables_without
from iris._process.settings import Settings, current_settings
from iris_documents import FileDocuments
from iris_domain.cleaning import Cleaner
from iris_domain.config.access import Permission
from iris_domain.config.agent import AgentConfig
from iris_domain.context import ContextSource
from iris_domain.errors import IrisConfigError
from iris_domain.hooks import Hook, ToolMiddleware
from iris_domain.model.vendors import vendor_of
from iris_domain.ports.commands import CommandEnv
from iris_domain.ports.documents import Documents
from iris_domain.ports.memory import MemoryStore
from iris_domain.ports.model import ModelClient
from iris_domain.ports.speech import ASR
from iris_domain.ports.store import StorageInfo, Store
from iris_domain.ports.tools import ToolSource
from iris_domain.ports.tracing import Exporter
from iris_domain.tool_servers import ElicitationHandler
from iris_runtime.agent import DepsFactory
from iris_runtime.commands.running import CommandPlace
from iris_runtime.context.templates import PromptSet
from iris_runtime.features.base import Boundaries, Feature
from iris_runtime.listeners import Listener
from iris_runtime.model.retries import ModelCaller
from iris_runtime.tools.open_questions import OpenQuestions
from iris_runtime.tracing.tracer import Tracer

# What a subagent has of its parent's, beside a model client that was injected.
_SHARED = (
    "settings",
    "secrets",
    "cleaner",
    "closing",
    "built",
    "documents",
    "clock",
    "store",
    "boundaries",
    "command_env",
    "elicitation_handler",
    "workspace_history",
)


def _access_by(
    config: AgentConfig, settings: Settings, api_key: str | None
) -> Callable[[str], ModelAccess | None]:
    """By transport. It gives `None` for the in-process model, which has no endpoint."""
    if config.model.provider.lower() == LOCAL:
        return lambda _: None
    return cache(partial(resolve_model_access, config, settings, api_key, adapters.litellm_providers))


def _configured(
    built: Adapters, files: AgentFiles, port: str, built_in: Callable[..., Any], *needs: object
) -> Any:
    is_off = port == "asr" and not files.config.speech.enabled
    return None if is_off else built.build(Choice.of(port, files), partial(built_in, *needs))


def _command_env(
    built: Adapters,
    files: AgentFiles,
    settings: Settings,
    secrets: set[str],
    bounds: Boundaries,
    for_readers: bool = False,
) -> Any:
    passed, hidden = passed_variables(files.config, settings), (*bounds.hidden, *bounds.hidden_folders)
    built_in = partial(
        adapters.command_env, files, bounds, variables_without(secrets), passed, for_readers=for_readers
    )
    choice = Choice.of("command_env", files)
    return built.build(choice, built_in, variables=passed, hidden=hidden, guarded=bounds.guarded)


def _stores(files: AgentFiles, store: Store, memory_store: Callable[[], MemoryStore]) -> list[StorageInfo]:
    """The memory feature names a built-in one's files."""
    is_foreign = files.config.memory.enabled and not Choice.of("memory_store", files).is_built_in
    return [store.info, memory_store().info] if is_foreign else [store.info]


def _files(
    config: AgentConfig,
    paths: AgentPaths,
    documents: Documents,
    settings: Settings,
    api_key: str | None,
    mcp_servers: Any,
) -> AgentFiles:
    def variables() -> dict[str, str]:
        return {name: variable.value for name, variable in settings.dotenv.items()} | dict(os.environ)

    files = read_agent_files(config, paths, documents, variables)
    if mcp_servers:
        add_mcp_servers(files, mcp_servers, documents, variables)
    for member in files.family:
        if member.skills.entries:
            member.skills = member.skills.shortened(Cleaner(_secrets(files, settings, api_key)))
    return files


def _secrets(files: AgentFiles, settings: Settings, api_key: str | None) -> set[str]:
    secrets = set[str]()
    for member in files.family:
        secrets |= {
            *known_secrets(member.config, settings, api_key),
            *filter(None, configured_secrets(member.decision_values)),
            *(member.mcp.secrets if member.mcp else ()),
        }
    return secrets


def _tracer(config: AgentConfig, exporter: Callable[[], Exporter | None], cleaner: Cleaner) -> Tracer:
    return Tracer(exporter() if config.observability.enabled else None, config.observability, cleaner)


def _prompts(config: AgentConfig, paths: AgentPaths, documents: Documents) -> PromptSet:
    return read_prompts(documents, absolute(config.prompts.root, paths.workspace))


def _folder_of(key: str, config: AgentConfig, paths: AgentPaths) -> Path:
    return config.source.keys.folder_of(key, paths.declared_in)


def _deps_factory(config: AgentConfig, paths: AgentPaths) -> DepsFactory | None:
    named = config.deps_factory
    return load_callable(named, paths.declared_in, config.source.keys, "deps_factory") if named else None


def _command_place(
    config: AgentConfig, env: CommandEnv, folder: PurePosixPath, cleaner: Cleaner
) -> CommandPlace:
    return CommandPlace(env, folder, config.command.timeout_seconds, cleaner)


class Container(containers.DeclarativeContainer):
    config = providers.Dependency(instance_of=AgentConfig)
    paths = providers.Dependency(instance_of=AgentPaths)
    api_key: providers.Object[str | None] = providers.Object(None)
    mcp_servers: providers.Object[Any] = providers.Object(None)

    # Closes what the providers below build. What is injected never reaches it.
    closing: providers.Singleton[AsyncExitStack[Any]] = providers.Singleton(AsyncExitStack)
    settings = providers.Singleton(current_settings)
    documents = providers.Singleton(FileDocuments)
    files = providers.Singleton(_files, config, paths, documents, settings, api_key, mcp_servers)
    secrets = providers.Singleton(_secrets, files, settings, api_key)
    cleaner = providers.Singleton(Cleaner, secrets)
    prompts_now = providers.Callable(_prompts, config, paths, documents)
    prompts = providers.Singleton(_prompts, config, paths, documents)

    clock = providers.Singleton(adapters.system_clock)
    built = providers.Singleton(Adapters, closing)
    configured_store: providers.Singleton[Store] = providers.Singleton(
        _configured, built, files, "store", adapters.store, config, paths, settings
    )
    store: providers.Callable[Store] = providers.Callable(lambda store: store, configured_store)
    memory_store: providers.Singleton[MemoryStore] = providers.Singleton(
        _configured,
        built,
        files,
        "memory_store",
        adapters.memory_store,
        config,
        paths,
        settings,
        configured_store.provider,
    )
    exporter: providers.Singleton[Exporter | None] = providers.Singleton(
        _configured, built, files, "exporter", adapters.exporter, settings.provided.config, cleaner
    )
    tracer = providers.Singleton(_tracer, config, exporter.provider, cleaner)
    asr: providers.Singleton[ASR | None] = providers.Singleton(
        _configured,
        built,
        files,
        "asr",
        adapters.asr,
        config.provided.speech,
        providers.Callable(_folder_of, "speech.model", config, paths),
    )
    facts = providers.Singleton(model_facts, config, settings)
    config_in_effect = providers.Singleton(within_the_window, config, facts)
    vendor = providers.Callable(vendor_of, providers.Callable(vendor_name, config, settings))
    access_by = providers.Singleton(_access_by, config, settings, api_key)
    model_client: providers.Singleton[ModelClient] = providers.Singleton(
        _configured,
        built,
        files,
        "model_client",
        adapters.model_client,
        access_by,
        providers.Callable(_folder_of, "model.name", config, paths),
        cleaner,
        facts,
    )
    model_caller = providers.Singleton(
        ModelCaller,
        model_client,
        config.provided.model,
        clock,
        cleaner,
        tracer,
        facts,
        vendor.provided.request_bytes,
    )
    decider_caller: providers.Dependency[ModelCaller] = providers.Dependency()
    decider = providers.Singleton(configured_decider, files, decider_caller.provider, prompts.provider, built)

    deps_factory = providers.Singleton(_deps_factory, config, paths)
    tools: providers.Object[list[ToolSource]] = providers.Object([])
    hooks: providers.Object[list[Hook]] = providers.Object([])
    tool_middlewares: providers.Object[list[ToolMiddleware]] = providers.Object([])
    context_source: providers.Object[ContextSource | None] = providers.Object(None)
    elicitation_handler: providers.Object[ElicitationHandler | OpenQuestions | None] = providers.Object(None)
    listeners: providers.Object[Iterable[Listener]] = providers.Object(())

    stores = providers.Callable(_stores, files, store, memory_store.provider)
    boundaries = providers.Singleton(boundaries, files, settings, stores, tools, hooks, tool_middlewares)
    command_env: providers.Singleton[CommandEnv] = providers.Singleton(
        _command_env, built, files, settings, secrets, boundaries
    )
    read_only_command_env: providers.Singleton[CommandEnv] = providers.Singleton(
        _command_env, built, files, settings, secrets, boundaries, for_readers=True
    )
    workspace_history = providers.Singleton(
        adapters.workspace_history, files, store, boundaries, cleaner, closing
    )
    features: providers.Object[list[Feature]] = providers.Object([])
    command_folder = providers.Object(PurePosixPath())
    command_place = providers.Singleton(_command_place, config, command_env, command_folder, cleaner)
    mcp_tools = providers.Singleton(adapters.mcp_tools, files, settings, cleaner, closing)
    configured_tools = providers.Singleton(
        configured_sources,
        files,
        settings,
        features,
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


def built_in_name(container: Container, port: str) -> str | None:
    """Of the built-in adapter that is behind this port, bare or wrapped by a factory."""
    return container.built().origin_of(container.providers[port]()).built_in


def model_access(container: Container) -> ModelAccess | None:
    name = built_in_name(container, "model_client")
    return container.access_by()(name) if name else None


def sharing(parent: Container, files: AgentFiles) -> Container:
    """A container for another agent or model under `parent`."""
    child = Container()
    config = parent.config()
    is_also_shared = {
        "model_client": is_injected(parent.model_client),
        "exporter": is_injected(parent.exporter) or config.observability.enabled,
        # A child may run on any machine that its parent does, so its memory can't be a file on one of them.
        "configured_store": not config.session.is_local,
    }
    for name in (*_SHARED, *filter(is_also_shared.get, is_also_shared)):
        child.providers[name].override(parent.providers[name])
    if _only_the_child_denies_writes(config, files.config):
        if is_injected(parent.command_env):
            message = "its commands could write despite permissions.writes: deny, in the injected command_env"
            raise IrisConfigError(files.config.source.keys.problem("tools.builtin", message))
        child.command_env.override(parent.read_only_command_env)
    folder = PurePosixPath(*files.paths.workspace.relative_to(parent.paths().workspace).parts)
    # The host's key is for one endpoint, and goes to no other.
    ours, theirs = ((c.model.provider, c.model.base_url) for c in (parent.config(), files.config))
    api_key = parent.api_key() if ours == theirs else None
    inject(child, config=files.config, paths=files.paths, files=files, command_folder=folder, api_key=api_key)
    return child


def _only_the_child_denies_writes(parent: AgentConfig, child: AgentConfig) -> bool:
    denies = [config.permissions.writes is Permission.DENY for config in (parent, child)]
    return denies == [False, True] and bool(child.tools.builtin_of("exec"))
