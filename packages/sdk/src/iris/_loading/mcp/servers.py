"""The servers that a file declares, checked but not yet expanded."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from iris._loading.mcp.layouts import SERVER_TABLES, in_own_terms, own_key, server_tables
from iris._loading.mcp.scanning import ScannedFile
from iris._loading.problems import explain_errors
from iris._loading.yaml_reader import KeyPath
from iris_domain.config.fields import folded
from iris_domain.config.mcp_file import McpEntry
from iris_domain.config.source import KeyLines
from iris_domain.errors import ConfigProblem, IrisConfigError, nearest

_MAX_SERVERS = 256
_MAX_VALUES = 1000
_TEXT_FIELDS = ("command", "args", "env", "headers", "http_headers")


@dataclass(frozen=True, repr=False)
class Declaration:
    table: str
    name: str
    written: Any
    keys: KeyLines

    def problem(self, key: str, message: str, suggestion: str | None = None) -> ConfigProblem:
        dotted = ".".join(filter(None, (self.table, self.name, key)))
        return self.keys.problem(dotted, message, suggestion)

    def get(self, key: str) -> Any:
        return self.written.get(key) if isinstance(self.written, dict) else None

    @property
    def switched_off(self) -> bool:
        return self.get("enabled") is False or self.get("disabled") is True

    def entry(self) -> McpEntry:
        for key in McpEntry.model_fields:
            if isinstance(values := self.get(key), dict | list) and len(values) > _MAX_VALUES:
                raise IrisConfigError(self.problem(key, f"has more than {_MAX_VALUES:,} values"))
        try:
            entry = McpEntry.model_validate(self.written, by_name=False)
        except ValidationError as error:
            found = explain_errors(error, McpEntry, KeyLines())
            # Their wording for text goes on to advise on YAML.
            problems = [
                self.problem(p.key or "", p.message.partition(". If")[0], p.suggestion) for p in found
            ]
            raise IrisConfigError(*problems, *self._transport_problems()) from None
        if problems := list(self._transport_problems()):
            raise IrisConfigError(*problems)
        return entry

    def _transport_problems(self) -> Iterator[ConfigProblem]:
        if not isinstance(self.written, dict):
            return
        given = [key for key in ("command", "url") if self.get(key) is not None]
        kind = self.get("type")
        kind = folded(kind) if isinstance(kind, str) else kind
        needed = "command" if kind == "stdio" else "url"
        if not given:
            misspelt = _misspelt(self.written, ("command", "url"), self)
            yield from misspelt or [self.problem("", "needs a command or a url")]
        elif kind is None and len(given) > 1:
            yield self.problem("", "has both a command and a url. Remove one, or give its type.")
        elif kind in ("stdio", "http", "streamablehttp", "sse") and needed not in given:
            yield self.problem("type", f"is {self.get('type')}, which needs a {needed}")


def declared_servers(file: ScannedFile, problems: list[ConfigProblem]) -> dict[str, Declaration]:
    keys, data = file.keys, file.data
    if not (tables := server_tables(data)):
        misspelt = _misspelt(data, SERVER_TABLES[:3], keys) if isinstance(data, dict) else []
        missing = keys.problem("", "has no servers. They go under mcpServers, each with a command or a url.")
        raise IrisConfigError(*problems, *(misspelt or [missing]))
    typed = {scalar.path: scalar.text for scalar in file.scalars}
    found: dict[str, Declaration] = {}
    for place, servers in tables.items():
        table = ".".join(place)
        if servers is None:
            continue
        if not isinstance(servers, dict):
            problems.append(keys.problem(table, "must be a mapping from each server's name to its settings"))
            continue
        for name, written in servers.items():
            declaration = Declaration(table, name, _as_typed(written, (*place, name), typed), keys)
            if (first := found.setdefault(name, declaration)) is not declaration:
                problems.append(declaration.problem("", f"is also declared under {first.table}"))
    if len(found) > _MAX_SERVERS:
        raise IrisConfigError(keys.problem("", f"declares more than {_MAX_SERVERS} servers"))
    return found


def _misspelt(
    written: dict[str, Any], names: tuple[str, ...], place: KeyLines | Declaration
) -> list[ConfigProblem]:
    guesses = ((key, nearest(key, names)) for key in list(written)[:100] if key not in names)
    return [place.problem(key, "is not a known key", meant) for key, meant in guesses if meant]


def _as_typed(written: Any, path: KeyPath, typed: dict[KeyPath, str]) -> Any:
    """Where text is wanted, `8080`, `3.10` and `true` are the text that was typed."""
    if not isinstance(written, dict):
        return written
    restored = {}
    for name, value in written.items():
        own = name if own_key(name) in written else own_key(name)
        if own in _TEXT_FIELDS and isinstance(value, list):
            value = [typed.get((*path, name, index), item) for index, item in enumerate(value)]
        elif own in _TEXT_FIELDS and isinstance(value, dict):
            value = {key: typed.get((*path, name, key), item) for key, item in value.items()}
        restored[own] = value
    return in_own_terms(restored)
