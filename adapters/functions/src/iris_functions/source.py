"""The `ToolSource` over Python functions."""

import asyncio
import inspect
import logging
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from iris_domain.errors import IrisToolError
from iris_domain.ports.tools import Arguments
from iris_domain.tools import CallReview, ToolContext, ToolDefinition, ToolResult
from iris_functions.decorator import layers_of
from iris_functions.results import to_result
from iris_functions.signature import FunctionSignature, Predicate
from iris_threads import call_user_code

PREDICATE_SECONDS = 30


class ToolRegistry:
    """What a registrar is given, to add any number of functions."""

    def __init__(self) -> None:
        self.functions: list[Callable[..., Any]] = []

    def register(self, *functions: Callable[..., Any]) -> None:
        self.functions += functions


class FunctionTools:
    def __init__(self, functions: Iterable[Callable[..., Any]]) -> None:
        tools = [(FunctionSignature(function), function) for function in functions]
        deciding = (predicate.function for signature, _ in tools for predicate in signature.predicates)
        self.defined_by = tuple(
            layers_of(function)[-1] for function in (*(one for _, one in tools), *deciding)
        )
        """The functions themselves, whose modules the agent may not rewrite unasked."""
        self._definitions = tuple(signature.definition for signature, _ in tools)
        self._tools = {signature.definition.name: (signature, function) for signature, function in tools}

    def definitions(self) -> Sequence[ToolDefinition]:
        return self._definitions

    async def review(self, name: str, arguments: Arguments, context: ToolContext) -> CallReview:
        signature, _ = self._tools[name]
        definition = signature.definition
        # Otherwise the call itself is the first to validate.
        may_wait = definition.approval or definition.changes_things or definition.external
        if may_wait or signature.predicates or context.is_rerun:
            values = signature.values(arguments, context)
            for predicate in signature.predicates:
                if await _holds(predicate, values, context):
                    return CallReview(approval_reason="its arguments call for it")
        return CallReview()

    async def call(self, name: str, arguments: Arguments, context: ToolContext) -> ToolResult:
        signature, function = self._tools[name]
        positional, named = signature.bind(arguments, context)

        def in_its_thread() -> Any:
            # A cursor can be read only in the thread that made it.
            value = function(*positional, **named)
            return value if inspect.isawaitable(value) else to_result(value)

        try:
            # The runtime has given this call a task of its own already.
            is_async = inspect.iscoroutinefunction(function)
            value = await (function(*positional, **named) if is_async else call_user_code(in_its_thread))
        except SystemExit as error:
            raise IrisToolError(f"The tool tried to exit the process, with {error.code!r}.") from None
        return to_result(value)


async def _holds(predicate: Predicate, values: dict[str, Any], context: ToolContext) -> bool:
    """One that fails, or that doesn't answer, asks."""
    given = {key: context if name is None else values[name] for key, name in predicate.wanted.items()}
    try:
        async with asyncio.timeout(PREDICATE_SECONDS):
            verdict = await call_user_code(predicate.function, **given)
        return verdict is None or bool(verdict)
    except (Exception, SystemExit) as error:
        # Its message may hold a credential, and this adapter knows none to mask.
        logging.getLogger("iris").warning(
            "A tool's approval function raised %s, so a person is asked.", type(error).__name__
        )
        return True
