"""A run: what starts one, what it waits for, and how it ends."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated, Any, Generic, Self

from pydantic import AwareDatetime, ConfigDict, Field, JsonValue, field_validator
from typing_extensions import TypeVar

from iris_domain.interactions import PendingInteraction
from iris_domain.messages import Artifact, AssistantMessage, Content
from iris_domain.model.reply import Usage
from iris_domain.tools import ToolSpec
from iris_domain.values import Frozen, compact_json

Identifier = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f-\x9f]+$")]

# Journals with such an id are Iris's own, and hold no conversation.
RESERVED_PREFIX = "iris:"
# Each list of runs reads it again.
MAX_METADATA_CHARS, MAX_METADATA_DEPTH = 65_536, 32
MAX_EXTERNAL_TOOLS = 128

Output = TypeVar("Output", default=Any)


class RunPhase(StrEnum):
    QUEUED = "queued"
    """Stored for `advance`: it has not begun, or its answer was enqueued, or it was paused."""
    ACTIVE = "active"
    WAITING = "waiting"
    TERMINAL = "terminal"


class StopReason(StrEnum):
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    DEADLINE_EXCEEDED = "deadline_exceeded"
    INTERACTION_EXPIRED = "interaction_expired"
    BUDGET_EXHAUSTED = "budget_exhausted"
    OUTCOME_UNKNOWN = "outcome_unknown"


class RunLimits(Frozen):
    """Bounds that span all activations of a run."""

    max_model_steps: int = Field(default=50, gt=0)
    max_total_tokens: int | None = Field(default=None, gt=0)
    max_cost_usd: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    deadline_at: AwareDatetime | None = None
    interaction_timeout_seconds: float | None = Field(default=None, gt=0, le=1e9)

    def over(self, defaults: Mapping[str, object]) -> Self:
        """With the default for each bound that was not given."""
        given = {name: value for name, value in self if name in self.model_fields_set and value is not None}
        return self.model_copy(update={**defaults, **given})

    def within(self, bounds: Mapping[str, float]) -> Self:
        return self.model_copy(
            update={name: min(getattr(self, name) or most, most) for name, most in bounds.items()}
        )


class AgentRunRequest(Frozen):
    """All the arguments of `AgentRunner.start`."""

    input: str | Content
    session_id: Identifier | None = None
    run_id: Identifier | None = None
    limits: RunLimits = Field(default_factory=RunLimits)
    metadata: dict[str, JsonValue] = Field(default_factory=dict)
    memory_namespace: Identifier | None = None
    model: Identifier | None = None
    """`provider/name`, in place of the agent's own."""
    owner: Identifier | None = None
    """The person whose conversation it is."""
    external_tools: tuple[ToolSpec, ...] = Field(default=(), max_length=MAX_EXTERNAL_TOOLS)
    """Tools for this run alone, which the caller runs."""

    @field_validator("model")
    @classmethod
    def _with_its_provider(cls, model: str | None) -> str | None:
        if model is not None and not all(part.strip() for part in model.partition("/")):
            raise ValueError("must be provider/name, such as openai/gpt-5.4-mini")
        return model

    @field_validator("metadata")
    @classmethod
    def _bounded(cls, metadata: dict[str, JsonValue]) -> dict[str, JsonValue]:
        level: list[JsonValue] = [metadata]
        for _ in range(MAX_METADATA_DEPTH + 1):
            nested = (
                one.values() if isinstance(one, dict) else one
                for one in level
                if isinstance(one, dict | list)
            )
            level = [item for items in nested for item in items]
        if level or len(compact_json(metadata)) > MAX_METADATA_CHARS:
            raise ValueError(
                f"may have up to {MAX_METADATA_CHARS:,} characters of JSON, {MAX_METADATA_DEPTH} deep"
            )
        return metadata


class UnknownOutcomePolicy(StrEnum):
    """What recovery does about a call that began and has no result."""

    STOP = "stop"
    REPORT = "report"
    RETRY = "retry"


class SessionDeletion(Frozen):
    session_id: str
    runs: int
    remaining_forks: tuple[str, ...]
    """Conversations that hold their own copy of some of the deleted history."""
    remaining_memory_items: tuple[str, ...] = ()
    """The ids of those that cite it."""
    remaining_revisions: tuple[str, ...] = ()
    """The ids of those that evolution published after reading it."""


class Deletion(Frozen):
    """Of many conversations. What remains is as in a `SessionDeletion`."""

    session_ids: tuple[str, ...]
    """Without their subagents'."""
    runs: int
    memory_items: tuple[str, ...] = ()
    """The ids of those that were erased."""
    remaining_forks: tuple[str, ...] = ()
    remaining_memory_items: tuple[str, ...] = ()
    remaining_revisions: tuple[str, ...] = ()


class RunError(Frozen):
    code: str
    message: str


class Run(Frozen):
    run_id: str
    session_id: str
    agent_id: str
    parent_run_id: str | None = None
    retry_of: str | None = None
    """The run that this one goes on from."""
    model: str | None = None
    """If one was chosen for this run."""
    owner: str | None = None
    output_type: str | None = None
    """The name of the type that was given for its answer."""
    memory_namespace: str | None = None
    scope: str = ""
    """A hash of the agent's name, first workspace and write namespace. Maintenance keeps to its own."""
    phase: RunPhase
    stop_reason: StopReason | None = None
    metadata: dict[str, JsonValue]
    created_at: AwareDatetime
    updated_at: AwareDatetime
    finished_at: AwareDatetime | None = None
    model_steps: int
    usage: Usage


class SessionSummary(Frozen):
    session_id: str
    title: str
    """The beginning of its first input."""
    latest_run: Run


class SessionSearch(Frozen):
    sessions: tuple[SessionSummary, ...]
    is_complete: bool = True
    """False if the time for a search ran out before every conversation was read."""


class RunResult(Frozen, Generic[Output]):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    run: Run
    text: str = ""
    """The final answer. Empty unless the run completed."""
    partial_text: str = ""
    """What had been streamed of the reply during which the run was stopped or failed."""
    assistant_message: AssistantMessage | None = None
    """The model's latest message in this run, however the run stands."""
    pending_interaction: PendingInteraction | None = None
    """The first of `pending_interactions`."""
    pending_interactions: tuple[PendingInteraction, ...] = ()
    """All that a waiting run waits for, in the order of the calls. They may be answered in any order."""
    error: RunError | None = None
    output: Output | None = None
    """The answer as an instance of `output_type`, or as the JSON that `response_format` asks for."""
    artifacts: tuple[Artifact, ...] = ()
