"""A runner's `EffectiveConfiguration`, read off its container."""

import inspect
import json
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import PurePath
from typing import Any

from iris._assembly.checks import hash_warnings
from iris._assembly.container import Container, is_injected, model_access
from iris._assembly.fingerprints import fingerprints
from iris._assembly.origins import context_values, value_origins
from iris._assembly.redaction import redact_config, redact_yaml
from iris._assembly.workspace import workspace_warnings
from iris._process.model_access import ModelAccess
from iris_domain.cleaning import Cleaner
from iris_domain.config.access import SessionBackend
from iris_domain.config.fields import unused_additions
from iris_domain.config.source import ConfigSource
from iris_domain.documents import DocumentStatus, SourceDocument
from iris_domain.ports.store import StorageInfo
from iris_domain.provenance.configuration import (
    Dependency,
    DependencyOrigin,
    EffectiveConfiguration,
    ResolvedEndpoint,
    SourceCompleteness,
)
from iris_domain.values import digest_of
from iris_runtime.agent import Child
from iris_runtime.tools.toolbox import Toolbox

_SINGLE_PORTS = (
    "store",
    "model_client",
    "documents",
    "clock",
    "decider",
    "asr",
    "context_source",
    "deps_factory",
)
_SNAPSHOT_FORMAT = "v1"


class Description:
    """Holds the frozen description. Preparing adds to it, and never changes the snapshot id."""

    def __init__(
        self,
        container: Container,
        toolbox: Toolbox,
        named: Sequence[SourceDocument],
        children: Mapping[str, Child],
        fallbacks: Sequence[Container],
    ) -> None:
        config, paths, cleaner = container.config(), container.paths(), container.cleaner()
        source = config.source
        access = model_access(container)
        yaml = [
            document.redacted(partial(redact_yaml, source=layer))
            for document, layer in zip(source.documents, source.layers, strict=False)
        ]
        decision = ConfigSource(
            keys=container.files().decision_keys, loaded=container.files().decision_values
        )
        named = [
            d.redacted(lambda text: redact_yaml(text, decision)) if d.kind == "decision" else d for d in named
        ]
        documents = tuple(document.redacted(cleaner.text) for document in (*yaml, *named))
        stores = [container.store().info, *([container.memory_store().info] if config.memory.enabled else [])]
        mcp = container.files().mcp
        warnings = (
            str(warning)
            for member in container.files().family
            for warning in (*member.skills.skipped, *hash_warnings(member), *workspace_warnings(member))
        )
        described = EffectiveConfiguration(
            configuration_snapshot_id="",
            constructed_at=container.clock().now(),
            agent_config=redact_config(config, cleaner),
            workspace=paths.workspace,
            config_path=paths.config_path,
            source_documents=documents,
            source_completeness=_completeness(documents) if yaml else SourceCompleteness.EFFECTIVE_ONLY,
            storage=_storage(stores[0], cleaner),
            endpoint=cleaner.value(_endpoint(access)),
            fallback_endpoints=cleaner.value(tuple(_endpoint(model_access(one)) for one in fallbacks)),
            input_budget_tokens=container.config_in_effect().compaction.input_budget_tokens,
            tool_catalog=cleaner.value(toolbox.definitions),
            skill_catalog=cleaner.value(container.files().skills.entries),
            mcp_servers=cleaner.value(tuple(server.name for server in mcp.servers)) if mcp else (),
            warnings=cleaner.value((*dict.fromkeys(warnings), *_unused_settings(container))),
            dependencies=tuple(_dependencies(container)),
            fingerprints=fingerprints(container.files(), cleaner)
            | {
                f"subagents.{name}": child.agent.describe().configuration_snapshot_id
                for name, child in children.items()
            },
            context_values=cleaner.value(tuple(context_values(container.files().context))),
            value_origins={
                cleaner.text(key): origin
                for key, origin in value_origins(config, access, container.settings(), stores).items()
            },
        )
        self._current = described.model_copy(update={"configuration_snapshot_id": _snapshot_id(described)})

    @property
    def prepared(self) -> bool:
        return self._current.prepared

    @property
    def warnings(self) -> tuple[str, ...]:
        return self._current.warnings

    def copy(self) -> EffectiveConfiguration:
        return self._current.model_copy(deep=True)

    def shared(self) -> EffectiveConfiguration:
        """For Iris's own use. A host gets a copy, here or through `for_a_host`."""
        return self._current

    def update(self, **learned: object) -> None:
        self._current = self._current.model_copy(update=learned)


def _completeness(documents: Sequence[SourceDocument]) -> SourceCompleteness:
    whole = all(document.status is DocumentStatus.CAPTURED for document in documents)
    return SourceCompleteness.COMPLETE if whole else SourceCompleteness.PARTIAL


def _unused_settings(container: Container) -> Iterator[str]:
    session = container.config().session
    if session.path and session.backend is SessionBackend.NONE and not is_injected(container.store):
        yield "session.path is set, but nothing is stored until session.backend is sqlite."


def _storage(info: StorageInfo, cleaner: Cleaner) -> StorageInfo:
    """Hosts act on the backend's name, and many a database's password is `postgres`."""
    prefix, colon, rest = info.source_id.partition(":")
    source_id = (
        prefix + colon + cleaner.text(rest) if prefix == info.backend else cleaner.text(info.source_id)
    )
    return info.model_copy(update={"path": cleaner.value(info.path), "source_id": source_id})


def _endpoint(access: ModelAccess | None) -> ResolvedEndpoint | None:
    if access is None:
        return None
    endpoint = access.endpoint
    return ResolvedEndpoint(
        base_url=endpoint.base_url and endpoint.address,
        transport=access.transport,
        litellm_provider=endpoint.litellm_provider,
        header_names=tuple(sorted(endpoint.headers)),
    )


def _dependencies(container: Container) -> Iterator[Dependency]:
    def describe(kind: str, provider: Any, adapter: object) -> Dependency:
        # The package and not the module, so that moving a class within its package renames nothing.
        named: Any = adapter if inspect.isroutine(adapter) else type(adapter)
        name = f"{str(named.__module__).partition('.')[0]}.{named.__qualname__}"
        origin = DependencyOrigin.INJECTED if is_injected(provider) else DependencyOrigin.CONFIGURED
        made = container.built().origin_of(adapter)
        return Dependency(
            kind=kind, type_name=name, origin=origin, factory=made.factory, package=made.package
        )

    config = container.config()
    is_used = {
        "command_env": config.runs_commands,
        "memory_store": config.memory.enabled,
        "exporter": config.observability.enabled,
    }
    for kind in (*_SINGLE_PORTS, *filter(is_used.get, is_used)):
        if (adapter := container.providers[kind]()) is not None:
            yield describe(kind, container.providers[kind], adapter)
    for provider in (container.configured_tools, container.tools):
        yield from (describe("tools", provider, source) for source in provider())
    # Those of the YAML are in `agent_config`, by their factories' names.
    yield from (describe("hooks", container.hooks, hook.handler) for hook in container.hooks())
    chain = container.tool_middlewares
    yield from (describe("tool_middlewares", chain, middleware) for middleware in chain())


def _snapshot_id(described: EffectiveConfiguration) -> str:
    identity = {
        **described.model_dump(
            mode="json",
            include={"agent_config", "workspace", "endpoint"},
            exclude={"agent_config": unused_additions(described.agent_config)},
            exclude_none=True,
        ),
        **described.fingerprints,
        "documents": [[d.kind, PurePath(d.original_path).name, d.text] for d in described.source_documents],
        "skills": [[skill.name, skill.description] for skill in described.skill_catalog],
        "adapters": [[dependency.kind, dependency.type_name] for dependency in described.dependencies],
    }
    if described.input_budget_tokens != described.agent_config.compaction.input_budget_tokens:
        identity["budget"] = described.input_budget_tokens
    if described.fallback_endpoints:
        identity |= described.model_dump(mode="json", include={"fallback_endpoints"})
    return f"{_SNAPSHOT_FORMAT}:{digest_of(json.dumps(identity, sort_keys=True).encode())}"
