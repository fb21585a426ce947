"""What requests carry, and what the answers are that the SDK has no type for."""

import json
from typing import Annotated, Any, Literal
from urllib.parse import unquote

from fastapi import Path, Query, Response
from pydantic import (
    AfterValidator,
    Base64Bytes,
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    FiniteFloat,
    Tag,
)

from iris.harness import (
    AgentRunRequest,
    Answer,
    Approve,
    Event,
    Reject,
    Run,
    RunExplanation,
    RunLimits,
    ToolOutput,
)
from iris.message import ImageBlock, TextBlock

Id = Annotated[str, Path(description="Percent-encoded, slashes too."), AfterValidator(unquote)]
Before = Annotated[str | None, Query(description="For the next page, the last `run_id` of this one.")]
Limit = Annotated[int, Query(ge=1, le=1000)]


def _usable_in_a_path(value: str) -> str:
    if value in (".", "..") or not value.isprintable():
        raise ValueError("must be printable, and not '.' or '..'")
    return value


NewId = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_usable_in_a_path)]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class ImageInput(_Body):
    type: Literal["image"]
    data: Base64Bytes = Field(description="An image file, in base64.")


class NewRun(AgentRunRequest):
    """A run to start."""

    # Built at the first request, it would print a warning of pydantic's that FastAPI hides only here.
    model_config = ConfigDict(defer_build=False)

    input: Annotated[  # type: ignore[assignment]
        Annotated[str, Tag("text")]
        | Annotated[list[Annotated[TextBlock | ImageInput, Field(discriminator="type")]], Tag("blocks")],
        Discriminator(lambda value: "blocks" if isinstance(value, list) else "text"),
    ]
    session_id: NewId | None = None
    run_id: NewId | None = Field(default=None, description="With one, the request is safe to repeat.")

    def as_request(self) -> AgentRunRequest:
        given = self.input
        blocks = (ImageBlock(data=block.data) if isinstance(block, ImageInput) else block for block in given)
        return AgentRunRequest.model_validate(dict(self, input=given if isinstance(given, str) else blocks))


class Resumption(_Body):
    interaction_id: str = Field(max_length=200)
    response: Approve | Reject | Answer | ToolOutput = Field(discriminator="type")


class FormReply(_Body):
    action: Literal["accept", "decline", "cancel"]
    content: dict[str, str | bool | int | FiniteFloat | list[str]] | None = None
    actor: str | None = Field(default=None, max_length=200)


class Cancellation(_Body):
    reason: str | None = Field(default=None, max_length=1000)
    actor: str | None = Field(default=None, max_length=200)


class Recovery(_Body):
    on_unknown: Literal["stop", "report", "retry"] = "stop"
    force: bool = False
    actor: str | None = Field(default=None, max_length=200)


class Undoing(_Body):
    dry_run: bool = Field(default=False, description="Only say what would be done.")


class Renaming(_Body):
    title: str = Field(max_length=200, description="If it is empty, the first input gives one again.")


class Transcription(_Body):
    text: str


class Abilities(_Body):
    """What this server offers to this caller."""

    max_body_bytes: int
    speech: bool
    rewind: bool
    reruns: bool


class Retrial(_Body):
    limits: RunLimits | None = Field(default=None, description="By default the run's own, afresh.")
    model: str | None = Field(default=None, max_length=200)


class Session(_Body):
    session_id: str
    title: str = Field(description="As it was renamed, or the beginning of its first input.")
    latest_run: Run


class Explanation(RunExplanation):
    """A run's timeline."""

    timeline: tuple[dict[str, Any], ...]  # type: ignore[assignment]


class History(_Body):
    messages: list[dict[str, Any]] = Field(description="In OpenAI's chat format.")


class Imported(_Body):
    session_id: str
    messages: int
    system_messages_left_out: int


class Upload(_Body):
    path: str = Field(description="Relative to the workspace.")
    size: int


def on_the_network(event: Event) -> dict[str, Any]:
    only = {"configuration_snapshot_id", "agent_id"} if event.kind == "configuration.applied" else None
    return event.model_dump(mode="json", include=only)


def json_response(value: object) -> Response:
    """In ASCII, since a path may hold what UTF-8 can't."""
    return Response(json.dumps(value), media_type="application/json")
