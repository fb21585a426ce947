"""A call's arguments, as the tool and all its guards see them."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from iris_domain.ports.tools import Arguments
from iris_runtime.model.json_text import parse_json, require_shallow

_Schema = dict[str, Any]
_KINDS: dict[type, str] = {list: "array", dict: "object"}


def read_arguments(text: str, schema: _Schema) -> Arguments:
    """Some models send a list or an object as JSON text. It is taken where the schema allows no text.

    Raises `ValueError` for what is not one JSON object.
    """
    arguments = parse_json(text.strip() or "{}")
    # An MCP server's schema may be malformed. The tool then judges what was sent.
    with suppress(TypeError, AttributeError, LookupError, RecursionError):
        arguments = require_shallow(_unwrapped(arguments, [schema], schema))
    if not isinstance(arguments, dict):
        raise ValueError("it is not an object")
    return arguments


def _unwrapped(value: Any, schemas: list[Any], root: _Schema) -> Any:
    """The value may fit any of `schemas`."""
    if not (isinstance(value, list | dict) or (isinstance(value, str) and value.lstrip()[:1] in ("[", "{"))):
        return value
    choices = [choice for schema in schemas for choice in _choices(schema, root)]
    if isinstance(value, str):
        with suppress(ValueError):
            if not _taking("string", choices):
                parsed = parse_json(value)
                return _unwrapped(parsed, choices, root) if _taking(_KINDS[type(parsed)], choices) else value
        return value
    if not (fitting := _taking(_KINDS[type(value)], choices)):
        return value
    if isinstance(value, list):
        return [_unwrapped(item, [_item(one, at) for one in fitting], root) for at, item in enumerate(value)]
    return {
        key: _unwrapped(item, [_member(one, key) for one in fitting], root) for key, item in value.items()
    }


def _choices(schema: Any, root: _Schema) -> Iterator[_Schema]:
    """With references followed and unions taken apart. An empty one allows anything."""
    pending, followed = [schema], set()
    while pending:
        one = pending.pop()
        if not isinstance(one, dict):
            yield from [] if one is False else [{}]
        elif reference := one.get("$ref"):
            pending += [] if reference in followed else [_target(reference, root)]
            followed.add(reference)
        elif "type" not in one and (branches := one.get("anyOf") or one.get("oneOf") or one.get("allOf")):
            pending += branches
        else:
            yield one


def _target(reference: str, root: _Schema) -> Any:
    start, *steps = reference.split("/")
    target = root if start == "#" else {}
    for step in steps:
        target = target.get(step, {})
    return target


def _taking(kind: str, choices: list[_Schema]) -> list[_Schema]:
    return [one for one in choices if kind in one.get("type", kind)]


def _item(schema: _Schema, place: int) -> Any:
    first = schema.get("prefixItems", ())
    return first[place] if place < len(first) else schema.get("items")


def _member(schema: _Schema, key: str) -> Any:
    others = None if "patternProperties" in schema else schema.get("additionalProperties")
    return schema.get("properties", {}).get(key, others)
