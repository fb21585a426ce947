"""The keys that give an agent its tools, and that wrap them."""

from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, ValidationInfo, field_validator, model_validator

from iris_domain.config.fields import (
    ADDED_LATER,
    PathText,
    PositiveNumber,
    Reference,
    Section,
    Text,
    defaults_of,
    rule_error,
)


class BuiltinTool(StrEnum):
    FILE_READ = "file.read"
    FILE_LIST = "file.list"
    FILE_GREP = "file.grep"
    FILE_WRITE = "file.write"
    FILE_EDIT = "file.edit"
    FILE_PUBLISH = "file.publish"
    EXEC_COMMAND = "exec.command"
    EXEC_PYTHON = "exec.python"
    EXEC_BACKGROUND = "exec.background"
    HUMAN_ASK = "human.ask"
    WEB_SEARCH = "web.search"
    WEB_FETCH = "web.fetch"
    MEMORY_REMEMBER = "memory.remember"
    MEMORY_UPDATE = "memory.update"
    MEMORY_FORGET = "memory.forget"

    @property
    def family(self) -> str:
        return self.partition(".")[0]


class PythonToolsConfig(Section):
    functions: tuple[Reference, ...] = ()
    registrars: tuple[Reference, ...] = ()


class ToolsConfig(Section):
    """The tools that the model may call."""

    builtin: tuple[BuiltinTool, ...] = ()
    python: PythonToolsConfig = Field(default_factory=defaults_of(PythonToolsConfig))
    subagent: PathText | None = None

    @field_validator("builtin")
    @classmethod
    def _once_each(cls, tools: tuple[BuiltinTool, ...]) -> tuple[BuiltinTool, ...]:
        for index, tool in enumerate(tools):
            if tool in tools[:index]:
                raise rule_error(f"'{tool}' is listed twice", key=f"tools.builtin.{index}")
        return tools

    def builtin_of(self, family: str) -> tuple[BuiltinTool, ...]:
        return tuple(tool for tool in self.builtin if tool.family == family)


class McpOverride(Section):
    required: bool | None = None
    approval: Literal["confirm", "allow"] | None = None
    trust_annotations: bool | None = None
    instructions: Annotated[bool | None, ADDED_LATER] = None
    startup_timeout_sec: PositiveNumber | None = None
    tool_timeout_sec: PositiveNumber | None = None
    tool_total_timeout_sec: Annotated[PositiveNumber | None, ADDED_LATER] = None


class McpConfig(Section):
    """A file of MCP servers, and local changes to them."""

    path: PathText
    overrides: dict[str, McpOverride] = Field(default_factory=dict)


class HookEvent(StrEnum):
    RUN_STARTED = "run.started"
    RUN_FINISHED = "run.finished"
    TOOL_BEFORE = "tool.before"
    TOOL_AFTER = "tool.after"


class HookHandler(Section):
    type: Literal["python", "command"]
    factory: Reference | None = None
    options: dict[str, JsonValue] = Field(default_factory=dict)
    command: Text | None = None

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if self.type == "python" and (self.factory is None or self.command):
            raise rule_error("a python handler takes a factory, and no command")
        if self.type == "command" and (self.command is None or self.factory or self.options):
            raise rule_error("a command handler takes a command, and no factory or options")
        return self


class HookRule(Section):
    name: Text
    event: HookEvent
    tools: tuple[Text, ...] | None = None
    timeout_seconds: PositiveNumber = 10.0

    @field_validator("tools")
    @classmethod
    def _can_match(cls, tools: tuple[str, ...] | None, info: ValidationInfo) -> tuple[str, ...] | None:
        if tools is not None and info.data.get("event") in (HookEvent.RUN_STARTED, HookEvent.RUN_FINISHED):
            raise rule_error("is only for tool.before and tool.after")
        if tools == ():
            raise rule_error("is empty, so the hook would never run. Leave it out to mean every tool.")
        return tools


class HookConfig(HookRule):
    handler: HookHandler


class ToolMiddlewareConfig(Section):
    factory: Reference
    options: dict[str, JsonValue] = Field(default_factory=dict)


class MiddlewareConfig(Section):
    """Wrappers around every tool call, outermost first."""

    tools: tuple[ToolMiddlewareConfig, ...] = ()
