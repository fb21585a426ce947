"""A tool's definition and argument check, from a function's annotations and docstring."""

import inspect
from collections.abc import Callable
from functools import partial
from types import NoneType
from typing import Annotated, Any, NamedTuple, get_args

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.fields import FieldInfo

from iris_domain.errors import IrisConfigError
from iris_domain.ports.tools import Arguments
from iris_domain.tools import ParameterSchema, ToolContext, ToolDefinition, argument_error
from iris_domain.values import compact_json
from iris_functions.annotations import context_in, resolved
from iris_functions.decorator import layers_of, options_of
from iris_functions.docstrings import documentation

_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


class Predicate(NamedTuple):
    """Says whether a call needs approval."""

    function: Callable[..., Any]
    wanted: dict[str, str | None]
    """For each of its keywords, the tool's parameter. `None` is the context."""


class FunctionSignature:
    def __init__(self, function: Callable[..., Any]) -> None:
        """Raises `IrisConfigError` for a function that can't be a tool."""
        inner = layers_of(function)[-1]
        name = getattr(inner, "__name__", type(inner).__name__)
        try:
            self._read(function, inner, name)
        except ValidationError as error:
            problem = error.errors()[0]
            reason = "use 1 to 64 letters, digits, _ or -" if problem["loc"] == ("name",) else problem["msg"]
            raise IrisConfigError(
                f"Tool '{name}' has an invalid {problem['loc'][0]}: {reason}. Set it with @tool(...)."
            ) from None
        except (PydanticUserError, NameError, TypeError, ValueError) as error:
            cause = str(error).partition("\n")[0].partition(". Set `")[0]
            raise IrisConfigError(f"'{name}' can't be a tool: {cause}") from None

    def values(self, arguments: Arguments, context: ToolContext) -> dict[str, Any]:
        """By parameter. Raises `IrisToolError` with what the model should mend."""
        try:
            checked = self._model.model_validate_json(compact_json(arguments))
        except ValidationError as error:
            raise argument_error(error, self.definition) from None
        return {p.name: getattr(checked, _field(p.name), context) for p in self._parameters}

    def bind(self, arguments: Arguments, context: ToolContext) -> tuple[list[Any], dict[str, Any]]:
        named = self.values(arguments, context)
        return [named.pop(p.name) for p in self._parameters if p.kind is p.POSITIONAL_ONLY], named

    def _read(self, function: Callable[..., Any], inner: Callable[..., Any], name: str) -> None:
        if inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner):
            raise TypeError("it is a generator, and a tool returns one result")
        # What `partial` has fixed is the host's choice, and not the model's to change.
        fixed = {name for one in layers_of(function) if isinstance(one, partial) for name in one.keywords}
        parameters = inspect.signature(function).parameters.values()
        self._parameters = [p for p in parameters if p.kind not in _VARIADIC and p.name not in fixed]
        description, notes = documentation(inner)
        fields: dict[str, Any] = {}
        needs_deps = False
        for parameter in self._parameters:
            hint = resolved(parameter, inner)
            if context := context_in(hint):
                needs_deps = needs_deps or _promises_deps(context)
            else:
                fields[_field(parameter.name)] = _field_definition(parameter, hint, notes.get(parameter.name))
        self._model: type[BaseModel] = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
        schema = self._model.model_json_schema(schema_generator=ParameterSchema)
        options = options_of(function)
        self.predicates = [self._predicate(one) for one in options.pop("predicates")]
        self.definition = ToolDefinition.model_validate(
            {
                "name": name,
                "description": description,
                "parameters": schema,
                "needs_deps": needs_deps,
                **options,
            }
        )

    def _predicate(self, function: Callable[..., Any]) -> Predicate:
        own, wanted = {parameter.name for parameter in self._parameters}, dict[str, str | None]()
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                wanted |= {key: key for key in own if _field(key) in self._model.model_fields}
            elif name in own:
                wanted[name] = name
            # A lambda has no annotations.
            elif name in ("context", "ctx") or ToolContext.__name__ in str(parameter.annotation):
                wanted[name] = None
            elif parameter.default is parameter.empty and parameter.kind is not parameter.VAR_POSITIONAL:
                raise TypeError(
                    f"its approval takes '{name}', which is none of its parameters: {', '.join(sorted(own))}"
                )
        return Predicate(function, wanted)


def _promises_deps(context: type[BaseModel]) -> bool:
    """`ToolContext[Deps]` does. A bare one, and `ToolContext[Deps | None]`, can do without."""
    given = context.__pydantic_generic_metadata__["args"]
    return any(kind not in (Any, object, None, NoneType) and NoneType not in get_args(kind) for kind in given)


def _field(parameter: str) -> str:
    """A prefix, since a parameter may be called `schema`, `json` or `_id`, and a field may not."""
    return f"argument_{parameter}"


def _field_definition(parameter: inspect.Parameter, hint: Any, note: str | None) -> tuple[Any, Any]:
    default = ... if parameter.default is parameter.empty else parameter.default
    described = any(isinstance(i, FieldInfo) and i.description for i in (*get_args(hint), default))
    if note and not described:
        hint = Annotated[hint, Field(description=note)]
    return Annotated[hint, Field(alias=parameter.name)], default
