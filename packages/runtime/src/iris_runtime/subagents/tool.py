"""What the model is told about `subagent`. The loop runs such a call itself, since a child may wait."""

from collections.abc import Mapping

from pydantic import Field

from iris_domain.config.fields import Section, Text
from iris_domain.errors import IrisToolError
from iris_domain.ports.tools import Arguments
from iris_domain.tools import ToolContext, ToolResult
from iris_runtime.agent import Child, Task
from iris_runtime.tools.builtin import BuiltinSource


class _Delegation(Section):
    """Give a task to another agent, and get its final answer. It sees nothing of this conversation."""

    prompt: Text = Field(description="The whole task, with all that it needs to know.")
    agent: str | None = None


class SubagentTool(BuiltinSource[_Delegation]):
    def __init__(self, children: Mapping[str, Child], default: str) -> None:
        listed = "".join(
            f"\n- {name}: {' '.join(child.description.split())}" for name, child in children.items()
        )
        # Entering the same child again repeats nothing.
        super().__init__(
            "subagent", _Delegation, more=f"The agents (default: {default}):{listed}", idempotent=True
        )
        self.children, self._default = children, default

    def task(self, arguments: Arguments, begun_as: str | None) -> Task:
        given = self._parse(arguments)
        selector = begun_as or given.agent or self._default
        if selector not in self.children:
            raise IrisToolError(
                f"There is no agent {selector[:100]!r}. The agents are: {', '.join(self.children)}."
            )
        return Task(selector, self.children[selector], given.prompt)

    async def run(self, given: _Delegation, context: ToolContext) -> ToolResult:
        raise IrisToolError("Only a run can delegate.")
