"""What a tool is, what it is given and what it gives back."""

from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import Any, Generic, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, JsonValue, SkipValidation, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from typing_extensions import TypeVar

from iris_domain.documents import SourceDocument
from iris_domain.errors import IrisToolError
from iris_domain.model.reply import Usage
from iris_domain.values import Frozen

# What every major provider accepts.
TOOL_NAME_PATTERN = r"^[A-Za-z0-9_-]{1,64}$"
Deps = TypeVar("Deps", default=Any)


class Capability(StrEnum):
    READ = "read"
    WRITE = "write"
    EXECUTE = "execute"
    NETWORK = "network"


class ToolSpec(Frozen):
    """What the model is told about a tool."""

    name: str = Field(pattern=TOOL_NAME_PATTERN)
    description: str = ""
    parameters: dict[str, JsonValue] = Field(default={"type": "object", "properties": {}})

    @property
    def usage(self) -> str:
        """A reminder for a model that got the arguments wrong."""
        properties = self.parameters.get("properties")
        names = ", ".join(properties) if isinstance(properties, dict) else ""
        return f"{self.name} takes: {names or 'no arguments'}."

    @property
    def spec(self) -> "ToolSpec":
        """Without what a subclass adds."""
        return ToolSpec(name=self.name, description=self.description, parameters=self.parameters)


class ToolDefinition(ToolSpec):
    """A tool, with the rules under which it runs."""

    capabilities: tuple[Capability, ...] = ()
    approval: bool = False
    idempotent: bool = False
    group: str = "core"
    deferred: bool = False
    timeout_seconds: float | None = Field(default=None, gt=0)
    external: bool = False
    """It runs elsewhere. The run waits for its `ToolOutput`."""
    needs_deps: bool = False

    @property
    def changes_things(self) -> bool:
        return Capability.WRITE in self.capabilities or Capability.EXECUTE in self.capabilities

    @property
    def read_only(self) -> bool:
        """Only by declaration: a tool that says nothing may do anything."""
        return Capability.READ in self.capabilities and not self.changes_things

    @property
    def repeatable(self) -> bool:
        return self.read_only or self.idempotent


class ToolCatalog(NamedTuple):
    tools: tuple[ToolDefinition, ...]
    instructions: str
    """What MCP servers say of their tools, for the system text."""


class ToolContext(Frozen, Generic[Deps]):
    """Where a call runs. A function's parameter of this type is hidden from the model."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    session_id: str
    run_id: str
    call_id: str
    """The same on a retry, so it serves as an idempotency key."""
    workspace: Path
    metadata: dict[str, JsonValue] = Field(default_factory=dict)
    memory_namespace: str | None = None
    notes: dict[str, str] = Field(default_factory=dict)
    """What earlier results in this conversation have noted."""
    owner: str | None = None
    deps: SkipValidation[Deps] = Field(default=None, exclude=True, repr=False)  # type: ignore[assignment]
    """The host's own object. It is never stored, copied or shown."""
    is_rerun: bool = False
    """The call will get a recorded result. A review should judge its arguments, and not today's state."""


class CallReview(Frozen):
    """What a call would do, found without doing it."""

    preview: str = ""
    """For the person who approves: a diff, or a command."""
    approval_reason: str | None = None
    """Why this call needs its own approval, even where its tool is allowed or always approved."""
    question: str | None = None
    """The call is not run. A person is asked this, and the answer is its result."""
    options: tuple[str, ...] = ()
    subject: str = ""
    """`Approve(always=True)` covers only this tool's calls with the same subject."""
    preapproved: bool = False
    """The configuration lists this very call as one that needs no approval under `confirm`."""


class ArtifactFile(Frozen):
    name: str
    data: bytes


class ToolResult(Frozen):
    text: str
    is_error: bool = False
    images: tuple[bytes, ...] = Field(default=(), repr=False)
    """Image files, as they are. Iris turns them upright and scales them."""
    notes: dict[str, str] = Field(default_factory=dict)
    """Stored with the result, hidden from the model, and given to the conversation's later calls."""
    artifact: ArtifactFile | None = None
    usage: Usage | None = None
    """What the call spent on models. It counts towards the run's limit."""
    adopted: tuple[SourceDocument, ...] = ()
    """Documents whose text this result gives the model as instructions. They are recorded as adopted."""


class ParameterSchema(GenerateJsonSchema):
    """JSON Schema without titles, which only repeat the names and cost tokens."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        generated = super().model_schema(schema)
        generated.pop("title", None)
        return generated

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value


@cache
def described_by(arguments: type[BaseModel]) -> tuple[str, dict[str, JsonValue]]:
    """A tool's description and parameters, from the docstring and the fields of its arguments."""
    schema = arguments.model_json_schema(schema_generator=ParameterSchema)
    return schema.pop("description"), schema


def argument_error(error: ValidationError, tool: ToolSpec) -> IrisToolError:
    """Tell the model what is wrong with its arguments, and which are valid."""
    wording = {"missing": "is required", "extra_forbidden": "is not an argument of this tool"}
    problems = "; ".join(
        f"{'.'.join(map(str, problem['loc']))}: {wording.get(problem['type'], problem['msg'])}"
        for problem in error.errors()[:10]
    )
    return IrisToolError(f"Invalid arguments. {problems}. {tool.usage}")
