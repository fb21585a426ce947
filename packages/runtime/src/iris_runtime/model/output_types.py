"""A Python type for a run's answer. The run records its name, by which a later process finds it again."""

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pkgutil import resolve_name
from secrets import token_hex
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pydantic import JsonValue, PydanticUserError, TypeAdapter, ValidationError

from iris_domain.errors import IrisInputError, describe_exception
from iris_domain.journal.events import OutputType
from iris_domain.runs import RunResult
from iris_domain.values import compact_json
from iris_runtime.model.schemas import schema_check

_MOST_NAMELESS = 1000
# Those that can't be imported, such as a class made in a function, are known only to this process.
_nameless: dict[str, "AnswerType"] = {}


class AnswerType:
    def __init__(self, kind: Any) -> None:
        self.kind = kind
        try:
            self._adapter = TypeAdapter[Any](kind)
            schema = self._adapter.json_schema()
        except (PydanticUserError, NameError, TypeError) as error:
            cause = str(error).partition("\n")[0].partition(". Set `")[0]
            raise IrisInputError(f"{kind!r} can't be the type of an answer: {cause}") from None
        if (name := _importable_name(kind)) is None:
            name = f"{getattr(kind, '__name__', 'type')} #{token_hex(6)}"
            _nameless[name] = self
            if len(_nameless) > _MOST_NAMELESS:
                del _nameless[next(iter(_nameless))]
        self.recorded = OutputType(name=name, json_schema=schema)

    def problems(self, value: JsonValue) -> Iterator[str]:
        try:
            self._instance(value)
        except ValidationError as error:
            for problem in error.errors():
                yield f"at {'.'.join(map(str, ('$', *problem['loc'])))}, {problem['msg']}"
        except Exception as error:
            yield f"a validator raised {describe_exception(error)}"

    def typed(self, result: RunResult) -> RunResult:
        if result.output is None:
            return result
        return result.model_copy(update={"output": self._instance(result.output)})

    def _instance(self, value: JsonValue) -> Any:
        # As JSON, or a strict model would refuse a date's text.
        return self._adapter.validate_json(compact_json(value))


class _SchemaOnly(AnswerType):
    def __init__(self, recorded: OutputType) -> None:
        self.recorded, self._check = recorded, schema_check(recorded.json_schema)

    def problems(self, value: JsonValue) -> Iterator[str]:
        yield from self._check(value)


def recorded_type(recorded: OutputType) -> AnswerType:
    """For a rerun: the type as it is today, or else the schema that it had."""
    return find_type(recorded.name, imports=True) or _SchemaOnly(recorded)


def answer_type(kind: Any) -> AnswerType | None:
    if kind is None:
        return None
    if isinstance(kind, str):
        raise IrisInputError("output_type takes a type, and not its name.")
    return _for_a_class(kind) if isinstance(kind, type) else AnswerType(kind)


def find_type(name: str, *, imports: bool) -> AnswerType | None:
    with suppress(Exception):
        return _nameless.get(name) or answer_type(_named(ast.parse(name, mode="eval").body, imports))
    return None


def with_typed_output(
    result: RunResult, given: AnswerType | None, declared: AnswerType | None = None
) -> RunResult:
    """Unless a type is given, an answer whose type is gone or has changed stays JSON."""
    name = result.run.output_type
    # A mere read imports nothing that a database names.
    kind = given or (find_type(name, imports=False) if name else declared)
    try:
        return kind.typed(result) if kind else result
    except Exception as error:
        if given:
            cause = describe_exception(error)
            raise IrisInputError(
                f"The answer of run '{result.run.run_id}' doesn't fit output_type: {cause}"
            ) from None
        return result


_for_a_class = lru_cache(maxsize=256)(AnswerType)


def _importable_name(kind: Any) -> str | None:
    with suppress(Exception):
        name = _name(kind)
        if _named(ast.parse(name, mode="eval").body, False) == kind:
            return name
    return None


def _name(kind: Any) -> str:
    """Such as `builtins.list[shop.Item] | None`."""
    origin, inner = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return " | ".join(map(_name, inner))
    if origin is None and (generic := getattr(kind, "__pydantic_generic_metadata__", {})).get("origin"):
        origin, inner = generic["origin"], generic["args"]
    if origin is not None:
        return f"{_name(origin)}[{', '.join(map(repr if origin is Literal else _name, inner))}]"
    return {type(None): "None", ...: "..."}.get(kind) or f"{kind.__module__}.{kind.__qualname__}"


def _named(node: ast.expr, imports: bool) -> Any:
    match node:
        case ast.BinOp(op=ast.BitOr()):
            return _named(node.left, imports) | _named(node.right, imports)
        case ast.Subscript():
            return _named(node.value, imports)[_named(node.slice, imports)]
        case ast.Tuple():
            return tuple(_named(item, imports) for item in node.elts)
        case ast.Attribute():
            return (
                resolve_name(ast.unparse(node)) if imports else getattr(_named(node.value, False), node.attr)
            )
        case ast.Name():
            return sys.modules[node.id]
    return ast.literal_eval(node)
