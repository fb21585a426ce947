"""All that a program may rely on, a fact to a line. Running this adds what is new to `surface/`."""

import dataclasses
import inspect
import json
import pkgutil
from enum import Enum
from importlib import import_module
from pathlib import Path
from typing import get_args

import typer
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

import iris
from iris.agents import AgentConfig
from iris.harness import Event, Run
from iris.testing import ScriptedModel
from iris_cli.app import app

FOLDER = Path(__file__).parent / "surface"
_FOR_THE_STORE = ("scope", "queued", "blob", "blobs", "request", "window", "awaits_hooks")
_SPECIAL_METHODS = ("__init__", "__call__", "__enter__", "__aenter__")


def python():
    found = pkgutil.iter_modules(iris.__path__, "iris.")
    names = [module.name for module in found if not module.name.startswith(("iris._", "iris.eval"))]
    yield from _exports("iris", *names)


def command_line(command=None, name="iris"):
    command = command or typer.main.get_command(app)
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    yield f"{name} requires {[one.opts[0] for one in command.params if one.required]}"
    for one in command.params:
        for label in [f"argument {arguments.index(one)}"] if one in arguments else one.opts:
            yield f"{name} {label} = {_shown(one.default)}"
            choices = getattr(one.type_descriptor.annotation, "__members__", {}).values()
            yield from (f"{name} {label} may be {choice}" for choice in choices)
    for word, inner in getattr(command, "commands", {}).items():
        yield from command_line(inner, f"{name} {word}")


def extras():
    from iris_server import create_app

    yield from _exports("iris.eval", "iris_server")
    config = AgentConfig(name="a", model="openai/a", system="a")
    described = create_app(iris.AgentRunner.from_config(config, model_client=ScriptedModel())).openapi()

    def fields(schema, place):
        if "$ref" in schema:
            name = schema["$ref"].rpartition("/")[2]
            schema = {} if "JsonValue" in name else described["components"]["schemas"][name]
        for inner in (
            *schema.get("anyOf", ()),
            *schema.get("oneOf", ()),
            *filter(None, [schema.get("items")]),
        ):
            yield from fields(inner, place)
        if " takes" in place and "properties" in schema:
            yield f"{place} requires {schema.get('required', [])}"
        for name, inner in schema.get("properties", {}).items():
            yield f"{place} {name}"
            # The SDK's types are listed whole under `python`.
            yield from fields(inner, f"{place} {name}") if " takes" in place else ()

    for path, methods in described["paths"].items():
        for method, operation in methods.items():
            route, parameters = f"{method.upper()} {path}", operation.get("parameters", ())
            yield f"{route} requires {[one['name'] for one in parameters if one['required']]}"
            yield from (
                f"{route} {p['in']} {p['name']} = {_shown(p['schema'].get('default'))}" for p in parameters
            )
            status, answer = min(operation["responses"].items())
            for verb, body in (("takes", operation.get("requestBody", {})), (f"gives {status}", answer)):
                for kind, content in body.get("content", {}).items():
                    yield f"{route} {verb} {kind}"
                    yield from fields(content.get("schema", {}), f"{route} {verb}")


PARTS = {"python": python, "command_line": command_line, "extras": extras}


def recorded(part):
    return set((FOLDER / f"{part}.txt").read_text("utf-8").splitlines())


def _exports(*modules):
    seen = set()
    for module in map(import_module, modules):
        for name in module.__all__:
            yield f"{module.__name__} exports {name}"
            # This one needs an extra even to be looked at.
            if not name.startswith("Postgres"):
                yield from _described(getattr(module, name), seen)


def _described(value, seen):
    """With the types that it holds, which a user meets whether or not they are exported."""
    if not (inspect.isclass(value) or inspect.isfunction(value)) or get_args(value):
        for inner in get_args(value):
            yield from _described(inner, seen)
    elif value not in seen and _is_ours(value):
        seen.add(value)
        yield from _class(value, seen) if inspect.isclass(value) else _signature(value.__name__, value)


def _class(kind, seen):
    name, ours = kind.__name__, [base for base in kind.__mro__ if _is_ours(base)]
    if issubclass(kind, Enum):
        yield from (f"{name}.{member.name} = {member.value}" for member in kind)
        return
    if issubclass(kind, Exception):
        yield from (f"{name} is a {base.__name__}" for base in kind.__mro__[1:-3])
    if issubclass(kind, BaseModel):
        fields = {field.alias or key: field for key, field in kind.model_fields.items()}
        if issubclass(kind, Event | Run):
            fields = {key: field for key, field in fields.items() if key not in _FOR_THE_STORE}
        yield f"{name} requires {sorted(key for key, field in fields.items() if field.is_required())}"
        for key, field in fields.items():
            has_default = not (field.is_required() or field.default_factory)
            yield f"{name}.{key}" + (f" = {_shown(field.default)}" if has_default else "")
            yield from _described(field.annotation, seen)
    elif dataclasses.is_dataclass(kind):
        yield from (f"{name}.{field.name}" for field in dataclasses.fields(kind))
    members = {key: member for base in reversed(ours) for key, member in vars(base).items()}
    members = {
        key: m for key, m in members.items() if not key.startswith(("_", "test_")) or key in _SPECIAL_METHODS
    }
    if getattr(kind, "_is_protocol", False):
        # A further method would break every adapter that users have written.
        members.pop("__init__", None)
        yield f"{name} is exactly {sorted(members)}"
    for key, member in members.items():
        if (name, key) == ("AgentConfig", "source"):
            continue
        if isinstance(member, property):
            yield f"{name}.{key}"
        elif inspect.isfunction(function := getattr(member, "__func__", member)) and _is_ours(function):
            yield from () if _is_internal(kind, key) else _signature(f"{name}.{key}", function)


def _is_internal(kind, method):
    """Users get these objects, but don't make them. A data type promises only its fields and properties."""
    if issubclass(kind, BaseModel | Exception):
        return method != "__init__"
    if (kind.__name__, method) == ("Submission", "settle"):
        return True
    return method == "__init__" and kind.__name__ in (
        "AgentRunner",
        "GoalControl",
        "McpServers",
        "Memory",
        "Submission",
    )


def _signature(name, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name not in ("self", "cls")]
    required = [p.name for p in parameters if p.default is p.empty and "VAR" not in p.kind.name]
    yield f"{name}() {'is async, and ' * inspect.iscoroutinefunction(function)}requires {required}"
    for position, one in enumerate(parameters):
        place = position if one.kind <= one.POSITIONAL_OR_KEYWORD else one.kind.name.lower()
        yield f"{name}({place}: {one.name}{'' if one.default is one.empty else f' = {_shown(one.default)}'})"
        for unpacked in get_args(one.annotation) if one.kind is one.VAR_KEYWORD else ():
            yield from (f"{name}(keyword_only: {key})" for key in getattr(unpacked, "__annotations__", ()))


def _is_ours(value):
    return value.__module__.startswith("iris")


def _shown(default):
    """A section's defaults have lines of their own."""
    if isinstance(default, BaseModel):
        return type(default).__name__
    return json.dumps(to_jsonable_python(default, fallback=lambda _: "..."))


if __name__ == "__main__":
    for part, facts in PARTS.items():
        (file := FOLDER / f"{part}.txt").touch()
        file.write_text("".join(f"{line}\n" for line in sorted(recorded(part) | set(facts()))), "utf-8")
