"""Builds the built-in adapters. Each is imported here, and only when it is the one in use."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import AsyncExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from iris._loading.paths import AgentPaths, absolute
from iris._process.providers import TAVILY, key_for
from iris_domain.cleaning import Cleaner
from iris_domain.config.access import DEFAULT_SESSION_PATH, CommandMode, Permission, SessionBackend
from iris_domain.config.agent import AgentConfig
from iris_domain.config.features import MemoryBackend
from iris_domain.config.hosting import SpeechConfig
from iris_domain.config.model import Transport
from iris_domain.config.tools import BuiltinTool
from iris_domain.errors import IrisConfigError
from iris_domain.messages import ImageBlock
from iris_domain.model.prices import ModelFacts
from iris_domain.ports.clock import Clock
from iris_domain.ports.commands import CommandEnv
from iris_domain.ports.decider import Decider
from iris_domain.ports.memory import MemoryStore
from iris_domain.ports.model import ModelClient
from iris_domain.ports.speech import ASR
from iris_domain.ports.store import Store
from iris_domain.ports.tools import ToolSource
from iris_domain.ports.tracing import Exporter
from iris_domain.ports.workspace_history import WorkspaceHistory
from iris_domain.state_files import STATE_FOLDER
from iris_domain.unattended import UNATTENDED
from iris_runtime.features.base import Boundaries

if TYPE_CHECKING:
    from iris._loading.agent_files import AgentFiles
    from iris._process.config import ConfigValues
    from iris._process.model_access import ModelAccess
    from iris._process.settings import Settings
    from iris_files import Workspace
    from iris_mcp import McpTools

_POSTGRES_MODULES = ("psycopg", "psycopg_pool")


def system_clock() -> Clock:
    from iris_clock import SystemClock

    return SystemClock()


def store(config: AgentConfig, paths: AgentPaths, settings: "Settings", name: str) -> Store:
    if name == SessionBackend.POSTGRES:
        with _database_url(config, settings, "session.backend") as url:
            from iris_postgres import PostgresStore

            return PostgresStore(url)
    if name == SessionBackend.SQLITE:
        from iris_sqlite import SQLiteStore

        return SQLiteStore(absolute(config.session.path or DEFAULT_SESSION_PATH, paths.base))
    return transient_store()


def transient_store() -> Store:
    from iris_inmemory import InMemoryStore

    return InMemoryStore()


def memory_store(
    config: AgentConfig, paths: AgentPaths, settings: "Settings", store: Callable[[], Store], name: str
) -> MemoryStore:
    if name == MemoryBackend.POSTGRES:
        with _database_url(config, settings, "memory.backend") as url:
            from iris_postgres import PostgresMemoryStore

            return PostgresMemoryStore(url)
    if name == MemoryBackend.AUTO and (beside := getattr(store(), "memory_store", None)):
        return cast(MemoryStore, beside())
    if name == MemoryBackend.AUTO and store().info.is_shared:
        message = "is required, since the store is shared between machines and keeps no memory"
        raise IrisConfigError(config.source.keys.problem("memory.backend", message))
    from iris_sqlite import SQLiteMemoryStore

    return SQLiteMemoryStore(absolute(config.memory.path, paths.workspace))


@contextmanager
def _database_url(config: AgentConfig, settings: "Settings", key: str) -> Iterator[str]:
    def refusal(why: str) -> IrisConfigError:
        return IrisConfigError(config.source.keys.problem(key, f"is postgres{why}"))

    if not (url := settings.config.database_url):
        raise refusal(", so set IRIS_DATABASE_URL to postgresql://USER:PASSWORD@HOST:PORT/DATABASE")
    if obstacle := missing_extra("postgres", *_POSTGRES_MODULES):
        raise refusal(f". {obstacle}")
    try:
        yield url
    except IrisConfigError as error:
        raise refusal(f", but IRIS_DATABASE_URL is not valid. {error}") from None


def model_client(
    access_by: "Callable[[str], ModelAccess | None]",
    folder: Path,
    cleaner: Cleaner,
    facts: ModelFacts,
    name: str,
) -> ModelClient:
    if (access := access_by(name)) is None:
        from iris_local import LocalModelClient

        return LocalModelClient(folder)
    limits = {"context_window": facts.window, "max_output_tokens": facts.max_output_tokens}
    endpoint = access.endpoint.knowing(cleaner).model_copy(update=limits)
    if access.transport is Transport.DIRECT:
        from iris_direct import DirectModelClient

        return DirectModelClient(endpoint)
    from iris_litellm import LiteLLMModelClient

    return LiteLLMModelClient(endpoint)


def listed_facts(vendor: str, model: str) -> ModelFacts:
    from iris_catalog import look_up

    return look_up(vendor, model)


def litellm_providers() -> Set[str]:
    from iris_litellm import known_providers

    return known_providers()


def command_env(
    files: "AgentFiles",
    boundaries: Boundaries,
    variables: Mapping[str, str],
    passed: Mapping[str, str],
    name: str,
    *,
    for_readers: bool = False,
) -> CommandEnv:
    config, workspace = files.config, files.paths.workspace
    if name == CommandMode.NATIVE:
        from iris_native import NativeCommandEnv

        return NativeCommandEnv(workspace, {**variables, **UNATTENDED, **passed})
    protection: dict[str, Any] = {
        "read_only": config.permissions.writes is Permission.DENY or for_readers,
        "beside_a_writer": for_readers,
        **boundaries._asdict(),
        # The family shares the sandbox, so it shows only what all who use it may see.
        "exemptions": [one for user in files.family if user.config.runs_commands for one in user.exemptions],
    }
    if name == CommandMode.BUBBLEWRAP:
        from iris_bubblewrap import BubblewrapCommandEnv

        wrap = config.command.bubblewrap
        folder = config.source.keys.folder_of("command.bubblewrap.read_only", files.paths.declared_in)
        changes: dict[str, object] = {
            "environment": {**UNATTENDED, **passed, **wrap.environment},
            "read_only": tuple(str(absolute(path, folder)) for path in wrap.read_only),
        }
        return BubblewrapCommandEnv(wrap.model_copy(update=changes), workspace, **protection)
    from iris_docker import DockerCommandEnv

    docker = config.command.docker
    changes = {
        "environment": {**UNATTENDED, **passed, **docker.environment},
        # Only one container can have a port.
        "ports": () if for_readers else docker.ports,
    }
    return DockerCommandEnv(docker.model_copy(update=changes), workspace, **protection)


def build_sandbox_image(
    tag: str, base_image: str | None, endpoint: str | None, on_output: Callable[[str], None]
) -> str:
    require_extra("Building an image takes Docker's client", "sandbox", "docker")
    from iris_docker import build_image

    return build_image(tag=tag, base_image=base_image, endpoint=endpoint, on_output=on_output)


def file_tools(files: "AgentFiles", boundaries: Boundaries, cleaner: Cleaner) -> ToolSource:
    from iris_files import FileTools

    return FileTools(_workspace(files, boundaries, cleaner), files.config.tools.builtin_of("file"))


def workspace_history(
    files: "AgentFiles", store: Store, boundaries: Boundaries, cleaner: Cleaner, closing: AsyncExitStack
) -> WorkspaceHistory:
    from iris_files.history import FileHistory

    info, base = store.info, files.paths.base
    folder: Path | None = base / STATE_FOLDER / "rewind"
    if info.backend == SessionBackend.SQLITE and info.path:
        folder = absolute(f"{info.path}.rewind", base)
    elif info.backend == SessionBackend.NONE:
        # It is to last no longer than its conversations.
        folder = None
    most = files.config.session.rewind_max_mb * 10**6
    built = FileHistory(_workspace(files, boundaries, cleaner), folder, base, most)
    closing.push_async_callback(built.aclose)
    return built


def find_files(
    files: "AgentFiles", boundaries: Boundaries, cleaner: Cleaner, text: str, limit: int
) -> list[str]:
    from iris_files import mentions

    return mentions.find_files(_workspace(files, boundaries, cleaner), text, limit)


def read_file(files: "AgentFiles", boundaries: Boundaries, cleaner: Cleaner, path: str) -> str:
    from iris_files import mentions

    return mentions.read_file(_workspace(files, boundaries, cleaner), path)


def _workspace(files: "AgentFiles", boundaries: Boundaries, cleaner: Cleaner) -> "Workspace":
    from iris_files import Workspace

    return Workspace(
        files.paths.workspace,
        **boundaries._asdict(),
        skills=[Path(skill.path).parent for skill in files.skills.entries],
        exemptions=files.exemptions,
        has_checklists=files.config.todo.enabled,
        cleaner=cleaner,
    )


def web_tools(
    enabled: Iterable[BuiltinTool], process: "ConfigValues", cleaner: Cleaner, closing: AsyncExitStack
) -> ToolSource:
    from iris_tavily import TavilyTools

    provider = process.providers.get(key_for(TAVILY, process.providers) or "")
    built = TavilyTools(
        enabled,
        api_key=process.provider_api_keys.get(key_for(TAVILY, process.provider_api_keys) or ""),
        base_url=provider.base_url if provider else None,
        headers=provider.headers if provider else {},
        cleaner=cleaner,
    )
    closing.push_async_callback(built.aclose)
    return built


def mcp_tools(
    files: "AgentFiles", settings: "Settings", cleaner: Cleaner, closing: AsyncExitStack
) -> "McpTools | None":
    if files.mcp is None:
        return None
    from iris_mcp import McpTools

    config = str(files.paths.config_path or files.config.source.path or "CONFIG")
    flags = [f"--env-file={settings.dotenv_path}"] if settings.dotenv_path else []
    built = McpTools(files.mcp.servers, cleaner=cleaner, config=config, flags=flags)
    closing.push_async_callback(built.aclose)
    return built


def embedding_decider(model: str | None, base: Path) -> Decider:
    from iris_embeddings import EmbeddingDecider

    return EmbeddingDecider(model, base)


def exporter(process: "ConfigValues", cleaner: Cleaner, name: str) -> Exporter | None:
    if (endpoint := (export := process.observability).traces_endpoint) is None:
        return None
    from iris_otel import OtlpExporter

    return OtlpExporter(endpoint, export.headers, export.service_name, export.timeout_seconds, cleaner.text)


def asr(config: SpeechConfig, base: Path, name: str) -> ASR:
    from iris_whisper import WhisperASR

    return WhisperASR(config, base)


def require_speech() -> None:
    require_extra("speech is enabled", "speech", "av", "faster_whisper")


def require_postgres(why: str) -> None:
    require_extra(why, "postgres", *_POSTGRES_MODULES)


def require_extra(why: str, extra: str, *modules: str) -> None:
    if obstacle := missing_extra(extra, *modules):
        raise IrisConfigError(f"{why}. {obstacle}")


def prepare_image(data: bytes) -> ImageBlock:
    import iris_images

    return iris_images.prepare_image(data)


def function_tools(functions: Iterable[Callable[..., Any]]) -> ToolSource:
    from iris_functions import FunctionTools

    return FunctionTools(functions)


def registered_functions(registrar: Callable[..., Any]) -> list[Callable[..., Any]]:
    from iris_functions import ToolRegistry

    registry = ToolRegistry()
    if isinstance(returned := registrar(registry), Iterable):
        registry.register(*(function for function in returned if function not in registry.functions))
    return registry.functions


def missing_extra(extra: str, *modules: str) -> str | None:
    # A plain folder named `docker` in the working directory is not the library.
    with suppress(ModuleNotFoundError):
        if all((spec := find_spec(module)) and spec.origin for module in modules):
            return None
    return str(IrisConfigError.needs_extra(extra))
