"""`extends`: an agent's YAML laid over the one that it names. Mappings merge, and all else replaces."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from iris._loading.captures import Captures
from iris._loading.paths import absolute
from iris._loading.substitution import Substitution
from iris._loading.yaml_reader import KeyPath, YamlFile, dotted, read_yaml
from iris_domain.config.source import KeyLines
from iris_domain.documents import SourceDocument
from iris_domain.errors import IrisConfigError

KEY = "extends"
MAX_FILES = 10
# Other paths start from the workspace, or are looked up with `KeyLines.folder_of`.
_PATHS = (
    ("permissions", "workspace"),
    ("session", "path"),
    ("context", "path"),
    ("mcp", "path"),
    ("decision", "path"),
    ("tools", "subagent"),
    ("evolution", "tests"),
)


def read_layers(document: SourceDocument, captures: Captures, substitution: Substitution) -> list[YamlFile]:
    """The document, and then each that it extends."""
    layers, seen = [read_yaml(document)], [Path(document.original_path)]
    while isinstance((layer := layers[-1]).data, dict) and (named := layer.data.pop(KEY, None)) is not None:
        if not isinstance(named, str) or not named.strip() or "\0" in named:
            raise IrisConfigError(layer.keys.problem(KEY, "must be the path of one YAML file"))
        path = absolute(substitution.text(named, layer.keys, KEY), seen[-1].parent)
        if os.path.realpath(path) in map(os.path.realpath, seen):
            circle = " extends ".join(file.name for file in (*seen, path))
            raise IrisConfigError(layer.keys.problem(KEY, f"goes round in a circle: {circle}"))
        if len(layers) == MAX_FILES:
            raise IrisConfigError(layer.keys.problem(KEY, f"makes a chain of more than {MAX_FILES} files"))
        layers.append(read_yaml(captures.read_named(path, "agent", layer.keys, KEY)))
        seen.append(path)
        if not isinstance(layers[-1].data, dict | None):
            raise IrisConfigError(layers[-1].keys.problem("", "must be a mapping of keys and values"))
    return layers


def merged(layers: list[YamlFile], substitution: Substitution) -> YamlFile:
    top, data = layers[0], None
    stated_by: dict[KeyPath, tuple[YamlFile, int]] = {}
    for layer in (layer for layer in reversed(layers) if layer.data is not None):
        short = data.get("model") if data else None
        if data and isinstance(short, str) and isinstance(layer.data.get("model"), dict):
            # `openai/x` stands for a mapping, so a later file can add to it.
            provider, _, name = substitution.text(short, stated_by["model",][0].keys, "model").partition("/")
            data["model"] = {"provider": provider, "name": name}
            stated_by["model", "provider"] = stated_by["model", "name"] = stated_by["model",]
        data = _over(data, layer.data)
        stated_by |= {path: (layer, layer.keys.lines[dotted(path)]) for path in _paths(layer.data)}
    whose = {path: stated_by[path][0] for path in _paths(data)}
    lines = {dotted(path): stated_by[path][1] for path in whose}
    inherited = {dotted(path): one.keys.file or "" for path, one in whose.items() if one is not top}
    cut_short = tuple(dotted(path) for path, one in whose.items() if dotted(path) in one.keys.cut_short)
    return YamlFile(
        data,
        KeyLines(top.keys.file, {"": top.keys.lines[""], **lines}, top.keys.spans, inherited, cut_short),
        {path: one.typed[path] for path, one in whose.items() if path in one.typed},
        [problem for layer in layers for problem in layer.problems],
        {path for path, one in whose.items() if path in one.unquoted},
    )


def rebase_paths(file: YamlFile) -> None:
    """So that each means, from the top file's folder, what it meant from its own."""
    top = Path(file.keys.file or "").parent
    for section, key in _PATHS:
        values = file.data.get(section) if isinstance(file.data, dict) else None
        if isinstance(values, dict) and (folder := file.keys.folder_of(f"{section}.{key}", top)) != top:
            given = file.typed.pop((section, key), values.get(key))
            if (
                isinstance(given, str)
                and given.strip()
                and not given.startswith(("~", "/"))
                and "\0" not in given
            ):
                values[key] = os.path.relpath(absolute(given, folder), top)


def _over(base: Any, own: Any) -> Any:
    """It shares nothing with `own`, which stays as it was written."""
    if isinstance(own, dict):
        below = base if isinstance(base, dict) else {}
        return below | {key: _over(below.get(key), value) for key, value in own.items()}
    return [_over(None, item) for item in own] if isinstance(own, list) else own


def _paths(value: Any, path: KeyPath = ()) -> Iterator[KeyPath]:
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield (*path, key)
        yield from _paths(item, (*path, key))
