"""A user's code around runs and tool calls."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Protocol

from pydantic import Field, JsonValue

from iris_domain.config.tools import HookEvent, HookRule
from iris_domain.runs import RunError, StopReason
from iris_domain.tools import ToolContext, ToolDefinition, ToolResult
from iris_domain.values import Frozen


class ObservedResult(Frozen):
    text: str
    is_error: bool


class HookInput(Frozen):
    """What a handler is given. A command reads it as JSON."""

    event: HookEvent
    agent_id: str
    session_id: str
    run_id: str
    workspace: Path
    metadata: dict[str, JsonValue]
    input: str
    call_id: str | None = None
    tool_name: str | None = None
    arguments: dict[str, JsonValue] | None = None
    result: ObservedResult | None = None
    """The call's for `tool.after`, and the run's for `run.finished`."""
    stop_reason: StopReason | None = None
    error: RunError | None = None
    owner: str | None = None
    deps: Any = Field(default=None, exclude=True, repr=False)
    is_rerun: bool = Field(default=False, exclude=True)


class Hook(HookRule):
    """The handler, sync or async, takes a `HookInput` and returns a dictionary or `None`."""

    handler: Callable[[HookInput], Any]

    def watches(self, tool_name: str) -> bool:
        return self.tools is None or any(fnmatchcase(tool_name, pattern) for pattern in self.tools)


class ToolInvocation(Frozen):
    """A call, as middleware sees it. Changing `arguments` changes nothing for the tool."""

    name: str
    arguments: dict[str, JsonValue]
    definition: ToolDefinition
    context: ToolContext


class CallNext(Protocol):
    async def __call__(self, call: ToolInvocation | None = None, /) -> ToolResult:
        """Run the rest of the chain, at most once. `call` may only be the one that was given."""
        ...


class ToolMiddleware(Protocol):
    async def wrap_tool_call(self, call: ToolInvocation, call_next: CallNext) -> ToolResult | str: ...
