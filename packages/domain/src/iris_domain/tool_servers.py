"""What an MCP server has to say, apart from its tools' results."""

from collections.abc import Awaitable, Callable
from typing import Literal

from pydantic import Field, JsonValue

from iris_domain.tools import ToolContext
from iris_domain.values import Frozen

FormContent = dict[str, str | bool | int | float | list[str]]


class ToolProgress(Frozen):
    """Streamed while a call is at work, and not stored."""

    kind: Literal["tool.progress"] = "tool.progress"
    call_id: str
    tool_name: str
    progress: float
    total: float | None = None
    message: str | None = None
    subagent_run_id: str | None = None


class Elicitation(Frozen):
    """A server's question for the person, in the middle of a call: a form to fill in, or a page to visit."""

    server: str
    message: str
    requested_schema: dict[str, JsonValue] = Field(default_factory=dict)
    """The form, as the JSON Schema of an object with plain values."""
    url: str | None = None
    """The page. Accepting says that the person has done what it asks."""
    parent_run_id: str | None = None
    """For a subagent's call."""
    problem: str | None = None
    """Why the last answer doesn't fit the form, when it is asked again."""


class ElicitationReply(Frozen):
    action: Literal["accept", "decline", "cancel"]
    content: FormContent | None = None
    """The form's values. Those that are left out take their defaults."""
    actor: str | None = None


ElicitationHandler = Callable[[Elicitation, ToolContext], Awaitable[ElicitationReply] | ElicitationReply]


class McpPromptArgument(Frozen):
    name: str
    description: str = ""
    required: bool = False


class McpPrompt(Frozen):
    """A message that a server writes for the user to send."""

    name: str
    """`mcp__<server>__<prompt>`, made as a tool's name is."""
    description: str = ""
    arguments: tuple[McpPromptArgument, ...] = ()


class McpServerStatus(Frozen):
    name: str
    transport: str
    login: Literal["logged_in", "expired", "client_credentials"] | None = None
    problem: str | None = None
    """Why it can't be used now."""
    tools: tuple[str, ...] = ()
    prompts: tuple[McpPrompt, ...] = ()
