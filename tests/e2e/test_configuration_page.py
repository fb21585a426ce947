"""The tables of `docs/configuration.md` against the JSON Schemas."""

import re
from pathlib import Path

import pytest
import yaml

from iris import Config
from iris.agents import AgentConfig

PAGE = (Path(__file__).parents[2] / "docs/configuration.md").read_text("utf-8")
REQUIRED = "(required)"


def rows(heading):
    section = PAGE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("| `")]


def documented(heading):
    """A default is YAML in code type, "required", or words for null. One may serve a whole row."""
    for keys, defaults, *_ in rows(heading):
        names = re.findall("`(.+?)`", keys)
        values = [
            yaml.safe_load(text.strip("`")) if text[0] == "`" else REQUIRED if text == "required" else None
            for text in defaults.split(", ")
        ]
        yield from zip(names, values * len(names) if len(values) == 1 else values, strict=True)


def declared(schema, definitions, key="", default=None):
    """Each key that can hold something other than more keys, with its default."""
    for branch in schema.get("anyOf", schema.get("oneOf", [schema])):
        branch = definitions[branch["$ref"].rpartition("/")[2]] if "$ref" in branch else branch
        items, values = branch.get("items", {}), branch.get("additionalProperties")
        if "anyOf" in branch or "oneOf" in branch:
            yield from declared(branch, definitions, key, default)
        elif "properties" in branch:
            for name, inner in branch["properties"].items():
                # A schema leaves out a default that a factory makes, and ours are all empty mappings.
                own = REQUIRED if name in branch.get("required", ()) else inner.get("default", {})
                yield from declared(inner, definitions, f"{key}.{name}".lstrip("."), own)
        elif is_section(items, definitions) and key != "model.fallbacks":
            yield from declared(items, definitions, f"{key}[]")
        elif isinstance(values, dict) and is_section(values, definitions):
            yield from declared(values, definitions, f"{key}.<name>")
        elif branch.get("type") != "null":
            yield key, default


def is_section(schema, definitions):
    return "properties" in definitions.get(schema.get("$ref", "").rpartition("/")[2], {})


@pytest.mark.parametrize(("heading", "model"), [("Keys", AgentConfig), ("Process configuration", Config)])
def test_the_page_has_every_key_once_with_its_default_and_no_other(heading, model):
    schema, on_the_page = model.model_json_schema(), list(documented(heading))
    assert dict(on_the_page) == dict(declared(schema, schema["$defs"]))
    assert len(on_the_page) == len(dict(on_the_page))


def test_each_process_key_is_shown_with_its_variable():
    for keys, _, variables, _ in rows("Process configuration"):
        for key in re.findall("`(.+?)`", keys):
            assert f"`IRIS_{key.upper().replace('.', '__')}" in variables
