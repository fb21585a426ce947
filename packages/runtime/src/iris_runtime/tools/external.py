"""The tools that a caller declares for one run, and runs itself."""

from collections.abc import Sequence

from iris_domain.errors import IrisToolError
from iris_domain.ports.tools import Arguments
from iris_domain.tools import CallReview, ToolContext, ToolDefinition, ToolResult, ToolSpec
from iris_runtime.model.schemas import schema_check


class ExternalTool:
    def __init__(self, spec: ToolSpec) -> None:
        self.definition = ToolDefinition(**dict(spec), external=True)

    def definitions(self) -> Sequence[ToolDefinition]:
        return [self.definition]

    async def review(self, name: str, arguments: Arguments, context: ToolContext) -> CallReview:
        require_fitting_arguments(self.definition, arguments)
        return CallReview()

    async def call(self, name: str, arguments: Arguments, context: ToolContext) -> ToolResult:
        raise IrisToolError("This tool runs elsewhere.")


def require_fitting_arguments(tool: ToolSpec, arguments: Arguments) -> None:
    if problem := next(iter(schema_check(tool.parameters)(arguments)), None):
        raise IrisToolError(f"Invalid arguments: {problem}. {tool.usage}")
