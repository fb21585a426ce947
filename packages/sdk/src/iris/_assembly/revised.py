"""An agent as it would be with some of its files revised. Nothing is written."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from iris._assembly.container import Container, inject, is_injected
from iris._assembly.preparation import Assembly
from iris._loading.agent import read_agent_config
from iris_domain.config.agent import AgentConfig
from iris_domain.documents import SourceDocument
from iris_domain.errors import IrisConfigError
from iris_domain.ports.documents import Documents
from iris_runtime.agent import Agent

_OF_THE_HOST = (
    "api_key",
    "store",
    "memory_store",
    "model_client",
    "clock",
    "command_env",
    "decider",
    "exporter",
    "asr",
    "tools",
    "hooks",
    "tool_middlewares",
    "context_source",
    "deps_factory",
    "mcp_servers",
)


@asynccontextmanager
async def revised(
    original: Container, assemble: Callable[[Container], Assembly], texts: Mapping[Path, str | None]
) -> AsyncIterator[Agent]:
    container, documents = Container(), _Revised(original.documents(), texts)
    hosts = {
        name: original.providers[name]() for name in _OF_THE_HOST if is_injected(original.providers[name])
    }
    config = _with_revised_keys(original.config(), documents)
    inject(
        container,
        **hosts,
        config=config,
        paths=original.paths(),
        settings=original.settings(),
        documents=documents,
    )
    async with container.closing():
        assembly = assemble(container)
        await assembly.get_ready_to_rerun(offline=False)
        yield assembly.agent


def _with_revised_keys(config: AgentConfig, documents: Documents) -> AgentConfig:
    """The rest stays, since the host may have changed it after loading, as --model does."""
    if not (config.evolution.config_targets and config.source.path):
        return config
    written = read_agent_config(config.source.path, documents)
    for target in config.evolution.config_targets:
        section, _, key = target.partition(".")
        value = getattr(written, section)
        if key:
            value = getattr(config, section).model_copy(update={key: getattr(value, key)})
        config = config.model_copy(update={section: value})
    return config


class _Revised:
    def __init__(self, real: Documents, texts: Mapping[Path, str | None]) -> None:
        self._real, self._texts = real, texts

    def list(self, folder: Path) -> Sequence[Path]:
        inside = (path.relative_to(folder) for path in self._texts if folder in path.parents)
        entries = {*self._real.list(folder), *(folder / path.parts[0] for path in inside)}
        return sorted(path for path in entries if self._texts.get(path, "") is not None)

    def read(self, path: Path, *, kind: str) -> SourceDocument:
        if (text := self._texts.get(path)) is None:
            return self._real.read(path, kind=kind)
        return SourceDocument.from_bytes(text.encode(), path=path, kind=kind)

    def exists(self, path: Path) -> bool:
        return self._texts[path] is not None if path in self._texts else self._real.exists(path)

    def replace(self, path: Path, text: str, *, expected: SourceDocument | None) -> None:
        raise IrisConfigError.at(path, "can't be written by a test case")

    def delete(self, path: Path) -> None:
        raise IrisConfigError.at(path, "can't be deleted by a test case")
