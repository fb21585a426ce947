"""The shape of a file tool."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

from iris_domain.config.fields import Section
from iris_domain.tools import CallReview, Capability, ToolResult
from iris_files.workspace import Workspace

Notes = Mapping[str, str]

# Leaves room for a closing remark under the 50,000 characters that a result may have.
MAX_RESULT_CHARS = 48_000


class Operation(Section, ABC):
    """A subclass's fields are the tool's arguments, and its docstring is what the model is told."""

    tool_name: ClassVar[str]
    capability: ClassVar[Capability] = Capability.READ

    def review(self, workspace: Workspace, notes: Notes) -> CallReview:
        return CallReview()

    @abstractmethod
    def review_bounds(self, workspace: Workspace, notes: Notes) -> CallReview:
        """Only whether it may go there. For a rerun, which finds the files as the run itself left them."""

    @abstractmethod
    def run(self, workspace: Workspace, notes: Notes) -> ToolResult: ...
