"""The `ToolSource` over a workspace's files."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import TypeVar

from pydantic import ValidationError

from iris_domain.config.tools import BuiltinTool
from iris_domain.errors import IrisToolError
from iris_domain.ports.tools import Arguments
from iris_domain.tools import (
    CallReview,
    ToolContext,
    ToolDefinition,
    ToolResult,
    argument_error,
    described_by,
)
from iris_files.changing import EditFile, WriteFile
from iris_files.operation import Notes, Operation
from iris_files.reading import PublishArtifact, ReadFile
from iris_files.searching import GrepSearch, ListFiles
from iris_files.workspace import Workspace

T = TypeVar("T")

_OPERATIONS: dict[BuiltinTool, type[Operation]] = {
    BuiltinTool.FILE_READ: ReadFile,
    BuiltinTool.FILE_LIST: ListFiles,
    BuiltinTool.FILE_GREP: GrepSearch,
    BuiltinTool.FILE_WRITE: WriteFile,
    BuiltinTool.FILE_EDIT: EditFile,
    BuiltinTool.FILE_PUBLISH: PublishArtifact,
}


class FileTools:
    def __init__(self, workspace: Workspace, enabled: Iterable[BuiltinTool]) -> None:
        self._workspace = workspace
        self._operations = {_OPERATIONS[key].tool_name: _OPERATIONS[key] for key in enabled}
        self._definitions = {name: _define(operation) for name, operation in self._operations.items()}

    def definitions(self) -> Sequence[ToolDefinition]:
        return tuple(self._definitions.values())

    async def review(self, name: str, arguments: Arguments, context: ToolContext) -> CallReview:
        operation = self._parse(name, arguments)
        return await self._off_the_loop(
            operation.review_bounds if context.is_rerun else operation.review, context
        )

    async def call(self, name: str, arguments: Arguments, context: ToolContext) -> ToolResult:
        return await self._off_the_loop(self._parse(name, arguments).run, context)

    def _parse(self, name: str, arguments: Arguments) -> Operation:
        try:
            return self._operations[name].model_validate(arguments)
        except ValidationError as error:
            raise argument_error(error, self._definitions[name]) from None

    async def _off_the_loop(self, work: Callable[[Workspace, Notes], T], context: ToolContext) -> T:
        try:
            return await asyncio.to_thread(
                lambda: work(self._workspace.for_call(context.session_id, context.owner), context.notes)
            )
        except OSError as error:
            raise IrisToolError(f"The file system refused: {error.strerror or error}.") from None


@cache
def _define(operation: type[Operation]) -> ToolDefinition:
    description, schema = described_by(operation)
    return ToolDefinition(
        name=operation.tool_name,
        description=description,
        parameters=schema,
        capabilities=(operation.capability,),
    )
