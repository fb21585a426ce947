"""The port to a set of tools."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from pydantic import JsonValue

from iris_domain.tools import CallReview, ToolContext, ToolDefinition, ToolResult

Arguments = dict[str, JsonValue]


@runtime_checkable
class ToolSource(Protocol):
    """A source checks its own arguments. It raises `IrisToolError` with a message for the model."""

    def definitions(self) -> Sequence[ToolDefinition]:
        """The tools, in the same order each time. Does no I/O."""
        ...

    async def review(self, name: str, arguments: Arguments, context: ToolContext) -> CallReview:
        """Say what a call would do, and change nothing.

        Asked before every call, and again after an approval. Raise here, and nobody is asked to approve
        a call that must fail.
        """
        ...

    async def call(self, name: str, arguments: Arguments, context: ToolContext) -> ToolResult: ...
