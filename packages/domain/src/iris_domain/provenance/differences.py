"""What differs between two configurations, or two requests."""

from collections.abc import Iterator, Mapping
from enum import StrEnum
from typing import Any

from pydantic import JsonValue

from iris_domain.config.origins import leaves
from iris_domain.model.request import ModelRequest
from iris_domain.provenance.configuration import EffectiveConfiguration
from iris_domain.values import Frozen


class ChangeKind(StrEnum):
    VALUE = "value"
    DOCUMENT = "document"


class Change(Frozen):
    """`None` stands for what is absent."""

    kind: ChangeKind = ChangeKind.VALUE
    name: str
    """A dotted key, or a document's path."""
    before: JsonValue = None
    after: JsonValue = None


def configuration_changes(before: EffectiveConfiguration, after: EffectiveConfiguration) -> list[Change]:
    old, new = ({d.original_path: d.text or d.revision for d in c.source_documents} for c in (before, after))
    return [
        *_changes(_values(before), _values(after), ChangeKind.VALUE),
        *_changes(old, new, ChangeKind.DOCUMENT),
    ]


def first_difference(before: ModelRequest, after: ModelRequest) -> Change | None:
    return next(_changes(_parts(before), _parts(after), ChangeKind.VALUE), None)


def _changes(old: Mapping[str, Any], new: Mapping[str, Any], kind: ChangeKind) -> Iterator[Change]:
    for name in {**old, **new}:
        # An empty list that gained items is told by those items.
        before, after = (None if side.get(name) in ([], {}) else side.get(name) for side in (old, new))
        if before != after:
            yield Change(kind=kind, name=name, before=before, after=after)


def _values(configuration: EffectiveConfiguration) -> dict[str, Any]:
    fields = configuration.model_dump(mode="json", exclude={"source_documents", "value_origins"})
    adapters: dict[str, list[str]] = {}
    for dependency in configuration.dependencies:
        adapters.setdefault(dependency.kind, []).append(f"{dependency.type_name} ({dependency.origin})")
    return {
        **dict(leaves(fields["agent_config"])),
        **dict(leaves({name: fields[name] for name in ("workspace", "endpoint", "fingerprints")})),
        **_tools("tool_catalog", fields["tool_catalog"]),
        **{f"skill_catalog.{skill.name}": skill.description for skill in configuration.skill_catalog},
        **{f"dependencies.{kind}": ", ".join(names) for kind, names in adapters.items()},
    }


def _parts(request: ModelRequest) -> dict[str, Any]:
    fields = request.model_dump(mode="json")
    tools, messages = fields.pop("tools"), fields.pop("messages")
    return {**dict(leaves(fields)), **_tools("tools", tools), **dict(leaves(messages, "messages"))}


def _tools(key: str, tools: list[dict[str, Any]]) -> dict[str, Any]:
    by_name = {
        f"{key}.{tool['name']}.{field}": value
        for tool in tools
        for field, value in tool.items()
        if field != "name"
    }
    return {key: [tool["name"] for tool in tools], **by_name}
