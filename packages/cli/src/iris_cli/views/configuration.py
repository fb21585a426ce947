"""`iris describe`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from iris.harness import EffectiveConfiguration, ValueOrigin
from iris.tools import ToolDefinition
from iris_cli.terminal import one_line
from iris_cli.views.layout import Cell, as_text, heading, show, styled, table

# The process configuration shares this section's name with the YAML.
_EXPORT_KEYS = tuple(
    f"observability.{name}" for name in ("traces_endpoint", "headers", "service_name", "timeout_seconds")
)


def show_configuration(described: EffectiveConfiguration, *, with_defaults: bool) -> None:
    config, storage, endpoint = described.agent_config, described.storage, described.endpoint
    fallbacks = config.model.fallbacks
    route = (
        f" at {endpoint.base_url or 'its usual address'} ({endpoint.transport}, {config.model.api_style})"
        if endpoint
        else ""
    )
    table(
        (styled(name, "dim"), value)
        for name, value in {
            "Agent": config.name,
            "Model": f"{config.model.provider}/{config.model.name}{route}",
            **({"Fallbacks": ", ".join(one.label for one in fallbacks)} if fallbacks else {}),
            "Budget": f"{described.input_budget_tokens:,} tokens in a request",
            "Workspace": str(described.workspace),
            "Storage": "in memory, for this process only"
            if storage.backend == "none"
            else ": ".join(filter(None, (storage.backend, storage.path))),
            **({"MCP servers": ", ".join(described.mcp_servers)} if described.mcp_servers else {}),
            "Snapshot": described.configuration_snapshot_id,
        }.items()
    )
    base = described.config_path.parent if described.config_path else Path.cwd()
    heading("Values")
    table(_values(described, base, with_defaults), "key", "value", "from")
    if not with_defaults:
        show(styled("All other keys have their defaults. --all lists them, and Iris's own prompts.", "dim"))
    heading(f"Documents ({described.source_completeness})")
    documents = [d for d in described.source_documents if with_defaults or d.kind != "packaged_prompt"]
    table(
        ((d.kind, _near(d.original_path, base), d.status, d.revision[:12]) for d in documents),
        "kind",
        "path",
        "status",
        "revision",
    )
    if described.tool_catalog:
        heading("Tools")
        defers = described.agent_config.context_policy.deferred_tools
        table(
            ((t.name, _rules(t, defers), one_line(t.description, 70)) for t in described.tool_catalog),
            "name",
            "rules",
            "description",
        )
    if described.skill_catalog:
        heading("Skills")
        table(((s.name, one_line(s.description, 90)) for s in described.skill_catalog), "name", "description")
    for warning in described.warnings:
        show(styled(f"warning: {warning}", "yellow"))
    if config.mcp and not described.prepared:
        show(styled("--prepare connects to the MCP servers, and lists their tools too.", "dim"))
    heading("Adapters")
    origins = ((d, ", ".join(filter(None, (d.origin, d.factory, d.package)))) for d in described.dependencies)
    table(((d.kind, d.type_name, origin) for d, origin in origins), "port", "type", "origin")


def _values(described: EffectiveConfiguration, base: Path, with_defaults: bool) -> Iterator[list[Cell]]:
    declared = described.agent_config.model_dump(mode="json")
    for key, origin in described.value_origins.items():
        is_default = origin.kind == "default"
        if key == "api_key":
            yield [key, styled("(none)" if is_default else "(hidden)", "dim"), _origin(origin, base)]
        elif with_defaults or not is_default:
            value = (
                _lookup(declared, key)
                if key.partition(".")[0] in declared and not key.startswith(_EXPORT_KEYS)
                else _process_value(described, key)
            )
            yield [key, one_line(value, 60), _origin(origin, base)]


def _lookup(value: Any, key: str) -> str:
    """A mapping's own key may have dots in it."""
    if not key:
        return value if isinstance(value, str) else as_text(value)
    children = value if isinstance(value, dict) else {str(index): item for index, item in enumerate(value)}
    name = max((name for name in children if f"{key}.".startswith(f"{name}.")), key=len)
    return _lookup(children[name], key[len(name) + 1 :])


def _process_value(described: EffectiveConfiguration, key: str) -> str:
    if ".headers" in key or ".tavily" in key.lower() or key.startswith(_EXPORT_KEYS):
        return "(hidden)"
    return str(getattr(described.endpoint, key.rpartition(".")[2]))


def _origin(origin: ValueOrigin, base: Path) -> Cell:
    near = origin.model_copy(update={"file": origin.file and _near(origin.file, base)})
    return styled(near, "dim" if origin.kind == "default" else "cyan")


def _near(path: str, base: Path) -> str:
    return str(Path(path).relative_to(base)) if Path(path).is_relative_to(base) else path


def _rules(tool: ToolDefinition, defers: bool) -> str:
    flags = [name for name in ("approval", "idempotent") if getattr(tool, name)]
    if defers and tool.deferred:
        flags.append("deferred")
    return ", ".join([*tool.capabilities, *flags])
