"""`value_origins`: where each value that a runner uses came from."""

from collections.abc import Iterable, Iterator

from iris._loading.context_file import CapturedContext
from iris._process.model_access import ModelAccess
from iris._process.providers import TAVILY
from iris._process.settings import Settings
from iris_domain.config.agent import AgentConfig
from iris_domain.config.origins import OriginKind, ValueOrigin, leaves
from iris_domain.ports.store import StorageInfo
from iris_domain.provenance.configuration import ContextValue

_SHORT_FORM = ("model.provider", "model.name")


def value_origins(
    config: AgentConfig, access: ModelAccess | None, settings: Settings, stores: Iterable[StorageInfo]
) -> dict[str, ValueOrigin]:
    in_use = {
        key: origin
        for key, origin in settings.origins.items()
        if (config.tools.builtin_of("web") and key.lower().split(".")[1:2] == [TAVILY])
        or (config.observability.enabled and key.startswith("observability."))
        or (key == "database_url" and any(store.is_shared for store in stores))
    }
    return {**dict(_agent_origins(config)), **(access.origins if access else {}), **in_use}


def context_values(context: CapturedContext | None) -> Iterator[ContextValue]:
    if context is None:
        return
    for key, value in leaves(context.file.model_dump(mode="json", exclude_unset=True)):
        # A file may be given as its path alone, which has the line.
        line = context.keys.lines.get(key) or context.keys.lines.get(key.rpartition(".")[0])
        origin = ValueOrigin(kind=OriginKind.FILE, file=context.keys.file, line=line)
        yield ContextValue(key=f"context.{key}", value=value, origin=origin)


def _agent_origins(config: AgentConfig) -> Iterator[tuple[str, ValueOrigin]]:
    source, default, python = (
        config.source,
        ValueOrigin(kind=OriginKind.DEFAULT),
        ValueOrigin(kind=OriginKind.PYTHON),
    )
    loaded, lines = dict(leaves(source.loaded)), source.keys.lines
    given = dict(leaves(config.model_dump(mode="json", exclude_unset=True)))
    for key, value in leaves(config.model_dump(mode="json")):
        line = lines.get(key) or (lines.get("model") if key in _SHORT_FORM else None)
        if not loaded:
            yield key, python if key in given else default
        elif key not in loaded or loaded[key] != value:
            yield key, python
        elif variable := source.variables.get(key) or (
            source.variables.get("model") if key in _SHORT_FORM and line == lines.get("model") else None
        ):
            yield key, variable
        elif line and key in given:
            yield key, ValueOrigin(kind=OriginKind.FILE, file=source.keys.file_of(key), line=line)
        else:
            yield key, default
