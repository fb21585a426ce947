"""The `ToolSource` over Python functions."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from pydantic_core import to_json

from iris_domain.errors import IrisToolError
from iris_domain.ports.tools import Arguments
from iris_domain.tools import CallReview, ToolContext, ToolDefinition, ToolResult
from iris_functions.decorator import layers_of
from iris_functions.signature import FunctionSignature
from iris_threads import call_user_code


class ToolRegistry:
    """What a registrar is given, to add any number of functions."""

    def __init__(self) -> None:
        self.functions: list[Callable[..., Any]] = []

    def register(self, *functions: Callable[..., Any]) -> None:
        self.functions += functions


class FunctionTools:
    def __init__(self, functions: Iterable[Callable[..., Any]]) -> None:
        tools = [(FunctionSignature(function), function) for function in functions]
        self.defined_by = tuple(layers_of(function)[-1] for _, function in tools)
        """The functions themselves, whose modules the agent may not rewrite unasked."""
        self._definitions = tuple(signature.definition for signature, _ in tools)
        self._tools = {signature.definition.name: (signature, function) for signature, function in tools}

    def definitions(self) -> Sequence[ToolDefinition]:
        return self._definitions

    async def review(self, name: str, arguments: Arguments, context: ToolContext) -> CallReview:
        signature, _ = self._tools[name]
        # Only where a person may be asked. Otherwise the call itself is the first to validate.
        if signature.definition.approval or signature.definition.changes_things:
            signature.bind(arguments, context)
        return CallReview()

    async def call(self, name: str, arguments: Arguments, context: ToolContext) -> ToolResult:
        signature, function = self._tools[name]
        positional, named = signature.bind(arguments, context)
        # The runtime has given this call a task of its own already.
        run = function if inspect.iscoroutinefunction(function) else partial(call_user_code, function)
        try:
            value = await run(*positional, **named)
        except SystemExit as error:
            raise IrisToolError(f"The tool tried to exit the process, with {error.code!r}.") from None
        return _to_result(value)


def _to_result(value: Any) -> ToolResult:
    if isinstance(value, ToolResult):
        return value
    if value is None or isinstance(value, str):
        return ToolResult(text=value or "")
    try:
        return ToolResult(text=to_json(value, fallback=str).decode())
    except ValueError:
        # The function has done its work, so an awkward value is not a failure.
        return ToolResult(text=repr(value))
