"""The base of the runtime's own tools."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Generic, Self, TypeVar

from pydantic import ValidationError

from iris_domain.command_output import CommandOutput
from iris_domain.config.fields import Section
from iris_domain.ports.store import Store
from iris_domain.ports.tools import Arguments
from iris_domain.tools import (
    CallReview,
    ToolContext,
    ToolDefinition,
    ToolResult,
    argument_error,
    described_by,
)

Given = TypeVar("Given", bound=Section)


class ShowsOutput(ABC):
    """A tool whose output a host can watch. For a host that streams, this takes the place of `call`."""

    @abstractmethod
    async def call_in_sight(
        self, arguments: Arguments, context: ToolContext, show: Callable[[CommandOutput], None]
    ) -> ToolResult: ...


class BuiltinSource(ABC, Generic[Given]):
    """One tool. The fields of `arguments` are its parameters, and that class's docstring its description."""

    def __init__(self, name: str, arguments: type[Given], *, more: str = "", **rules: Any) -> None:
        description, schema = described_by(arguments)
        self._arguments = arguments
        self.definition = ToolDefinition(
            name=name, description=f"{description} {more}".strip(), parameters=schema, **rules
        )

    def definitions(self) -> Sequence[ToolDefinition]:
        return [self.definition]

    async def review(self, name: str, arguments: Arguments, context: ToolContext) -> CallReview:
        return self.preview(self._parse(arguments))

    async def call(self, name: str, arguments: Arguments, context: ToolContext) -> ToolResult:
        return await self.run(self._parse(arguments), context)

    def for_rerun(self, store: Store) -> Self | None:
        """Itself, over that store, if it only shows the configuration or the conversation."""
        return None

    def preview(self, given: Given) -> CallReview:
        return CallReview()

    @abstractmethod
    async def run(self, given: Given, context: ToolContext) -> ToolResult: ...

    def _parse(self, arguments: Arguments) -> Given:
        try:
            return self._arguments.model_validate(arguments)
        except ValidationError as error:
            raise argument_error(error, self.definition) from None
