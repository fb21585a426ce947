"""What a waiting run asks of a person or of another program, and what they can say."""

from enum import StrEnum
from typing import Annotated, Literal, Self, TypeVar

from pydantic import AwareDatetime, BaseModel, Field, JsonValue, model_validator

from iris_domain.values import Frozen

Init = TypeVar("Init")

MAX_OUTPUT_CHARS = 10_000_000


class InteractionKind(StrEnum):
    PERMISSION = "permission"
    QUESTION = "question"
    EXTERNAL = "external"
    """The call runs elsewhere, and its result comes as a `ToolOutput`."""


class PendingInteraction(Frozen):
    interaction_id: str
    kind: InteractionKind
    call_id: str
    tool_name: str
    arguments: dict[str, JsonValue]
    prompt: str
    preview: str = ""
    """What the call would do: a diff, or a command."""
    options: tuple[str, ...] = ()
    """A question's suggested answers. Any other is accepted too."""
    subject: str = ""
    """`Approve(always=True)` covers only this tool's calls with the same subject."""
    can_be_granted: bool = False
    """Whether an earlier `always` can stand for an answer. Never for a call that needs its own approval."""
    workspace: str
    """An approval to change things holds only here."""
    expires_at: AwareDatetime | None = None
    subagent_run_id: str | None = None
    """The child's run, if it is a subagent that asks. `call_id` is then the parent's delegation."""


class Grant(Frozen):
    """What an `Approve(always=True)` covers."""

    agent_id: str
    workspace: str
    tool_name: str
    subject: str = ""


def _only_for_callers(init: Init) -> Init:
    """Or pydantic would validate data through it, where a missing field is a `TypeError`."""
    setattr(init, "__pydantic_base_init__", True)  # noqa: B010
    return init


class _Response(Frozen):
    actor: str | None = None
    """Who answered. Iris records it, and doesn't check it."""


class Approve(_Response):
    """Run this one call. `always` covers this tool, or this exact command, for the conversation."""

    type: Literal["approve"] = "approve"
    always: bool = False
    arguments: dict[str, JsonValue] | None = None
    """All of the call's arguments, in place of the model's."""

    @model_validator(mode="after")
    def _edits_one_call(self) -> Self:
        if self.always and self.arguments is not None:
            raise ValueError("edited arguments are for one call, so they can't go with always")
        return self


class Reject(_Response):
    """Don't run the call, or decline to answer. The model is told the reason."""

    type: Literal["reject"] = "reject"
    reason: str = ""

    @_only_for_callers
    def __init__(self, reason: str = "", *, actor: str | None = None, **fields: object) -> None:
        BaseModel.__init__(self, reason=reason, actor=actor, **fields)


class Answer(_Response):
    type: Literal["answer"] = "answer"
    text: str

    @_only_for_callers
    def __init__(self, text: str, *, actor: str | None = None, **fields: object) -> None:
        BaseModel.__init__(self, text=text, actor=actor, **fields)


class ToolOutput(_Response):
    """The result of a call that ran elsewhere."""

    type: Literal["output"] = "output"
    text: str = Field(max_length=MAX_OUTPUT_CHARS)
    is_error: bool = False

    @_only_for_callers
    def __init__(
        self, text: str, is_error: bool = False, *, actor: str | None = None, **fields: object
    ) -> None:
        BaseModel.__init__(self, text=text, is_error=is_error, actor=actor, **fields)


Response = Annotated[Approve | Reject | Answer | ToolOutput, Field(discriminator="type")]
WANTED = {
    InteractionKind.PERMISSION: (Approve, "an approval"),
    InteractionKind.QUESTION: (Answer, "an answer"),
    InteractionKind.EXTERNAL: (ToolOutput, "the tool's output"),
}
"""Each also takes a `Reject`."""


def same_decision(one: Response, other: Response) -> bool:
    """Whoever made it."""
    return one.model_dump(exclude={"actor"}) == other.model_dump(exclude={"actor"})
