"""The facts that a journal stores. These classes are the stored format: see `codec` to change one."""

from enum import StrEnum
from typing import Literal

from pydantic import AwareDatetime, JsonValue

from iris_domain.documents import SourceDocument
from iris_domain.goals import Goal
from iris_domain.interactions import Grant, PendingInteraction, Response
from iris_domain.journal.base import Decision, MessageEvent, Outcome
from iris_domain.journal.base import Event as Event
from iris_domain.journal.base import kind_of as kind_of
from iris_domain.journal.requests import RequestRecord
from iris_domain.journal.window import Window
from iris_domain.messages import Artifact, AssistantMessage, Message, ToolMessage, UserMessage
from iris_domain.model.reply import FinishReason, Usage
from iris_domain.provenance.configuration import EffectiveConfiguration
from iris_domain.runs import RunError, RunLimits, StopReason, UnknownOutcomePolicy
from iris_domain.tool_servers import Elicitation, ElicitationReply
from iris_domain.tools import ToolDefinition, ToolSpec
from iris_domain.values import Frozen


class Retry(Frozen):
    """What a run takes over from the one that it goes on from."""

    run_id: str
    input: str
    has_called: bool


class OutputType(Frozen):
    name: str
    json_schema: dict[str, JsonValue]


class _RunInput(Decision):
    agent_id: str
    message: UserMessage
    limits: RunLimits
    metadata: dict[str, JsonValue]
    memory_namespace: str | None = None
    scope: str = ""
    model: str | None = None
    retry: Retry | None = None
    """With it, `message` is Iris's request to go on."""
    owner: str | None = None
    output_type: OutputType | None = None
    external_tools: tuple[ToolSpec, ...] | None = None

    @property
    def task(self) -> str:
        """What the user asked."""
        return self.retry.input if self.retry else self.message.text


class QueuePlace(Frozen):
    sequence: int
    at: AwareDatetime


class RunStarted(_RunInput, MessageEvent):
    kind: Literal["run.started"] = "run.started"
    parent_run_id: str | None = None
    goal_id: str | None = None
    """For a round of that goal."""
    queued: QueuePlace | None = None
    """Of its `RunQueued`, if it had one."""


class RunQueued(_RunInput):
    """Input that waits for its turn, and is no part of the history yet. Anyone may append it."""

    kind: Literal["run.queued"] = "run.queued"

    def as_started(self) -> RunStarted:
        fields = {name: value for name, value in self if name not in ("kind", "event_id")}
        return RunStarted(**fields, queued=QueuePlace(sequence=self.sequence, at=self.at))


class ActivationCause(StrEnum):
    START = "start"
    RESUME = "resume"
    RECOVER = "recover"
    CLOSE = "close"
    """Only to end a run that is cancelled or out of time, and that nobody is working on."""


class ActivationStarted(Decision):
    """A process took the lease and began to work on the run. The lease's epoch is this `sequence`."""

    kind: Literal["activation.started"] = "activation.started"
    activation_id: str
    cause: ActivationCause
    on_unknown: UnknownOutcomePolicy | None = None
    actor: str | None = None
    """Who asked for a recovery."""


class ActivationPaused(Decision):
    """The process gave up the lease between two steps, so nothing is unknown."""

    kind: Literal["activation.paused"] = "activation.paused"


class StoredConfiguration(Decision):
    """`ConfigurationApplied` as it is stored. The fold needs no more, and a blob is stored once."""

    kind: Literal["configuration.applied"] = "configuration.applied"
    activation_id: str
    agent_id: str
    configuration_snapshot_id: str
    parent_run_id: str | None = None
    """For a subagent. Its later events are known by their `run_id`."""
    constructed_at: AwareDatetime
    blob: str


class ConfigurationApplied(StoredConfiguration):
    """What the runner that made this activation was running with."""

    configuration: EffectiveConfiguration


class StoredAdoption(Outcome):
    """`SourceAdopted` as it is stored, with a blob for each document."""

    kind: Literal["source.adopted"] = "source.adopted"
    adopter: str
    activation_id: str | None = None
    step: int | None = None
    """Both are `None` for an operation outside any run."""
    cycle_id: str | None = None
    resource: str | None = None
    """These two are for maintenance."""
    blobs: tuple[str, ...]


class SourceAdopted(StoredAdoption):
    """An operation took these documents for its use. It doesn't follow that each reached a request."""

    documents: tuple[SourceDocument, ...]


class ModelReplied(Outcome, MessageEvent):
    kind: Literal["model.replied"] = "model.replied"
    step: int
    request: RequestRecord
    message: AssistantMessage
    finish_reason: FinishReason
    usage: Usage
    """Of every attempt at this step."""
    input_tokens: int | None = None
    """Of the last attempt alone, if others were counted too."""
    model: str | None = None
    """`provider/name` of the one that answered."""


class ModelFailed(Outcome):
    kind: Literal["model.failed"] = "model.failed"
    step: int
    request: RequestRecord
    error: RunError
    usage: Usage
    retried: bool = False
    """The run goes on, with a request that was repaired or with another model."""
    model: str | None = None
    fallback: int | None = None
    """Which of the run's models is asked next. Its own is 0."""


class ContextTrimmed(Decision):
    """From here on, requests carry some results as a preview, or are repaired as the window says."""

    kind: Literal["context.trimmed"] = "context.trimmed"
    window: Window
    tokens_before: int
    tokens_after: int
    repair: str | None = None
    """What was changed for the provider's sake, and not for the budget's."""


class ContextCompacted(Decision):
    """From here on, requests carry a summary in place of the messages before `window.start`."""

    kind: Literal["context.compacted"] = "context.compacted"
    window: Window
    summary: str
    usage: Usage
    model: str | None = None
    tokens_before: int
    tokens_after: int


class CompactionFailed(Outcome):
    """It changes no history."""

    kind: Literal["compaction.failed"] = "compaction.failed"
    error: RunError
    usage: Usage
    model: str | None = None


class OutputRejected(Decision, MessageEvent):
    """The answer didn't fit `response_format`. The message asks the model to mend it."""

    is_iris_speaking = True

    kind: Literal["output.rejected"] = "output.rejected"
    problem: str
    message: UserMessage


class ToolClaimed(Decision):
    """Durable before the call's body starts. With no result after it, the outcome is unknown."""

    kind: Literal["tool.claimed"] = "tool.claimed"
    call_id: str
    tool_name: str
    repeatable: bool


class ToolFinished(Outcome, MessageEvent):
    kind: Literal["tool.finished"] = "tool.finished"
    message: ToolMessage
    notes: dict[str, str] | None = None
    artifact: Artifact | None = None
    usage: Usage | None = None
    """What the call itself spent on models."""
    awaits_hooks: bool | None = None
    """A `ToolFeedback` follows, unless the run is stopped first."""


class ToolFeedback(Outcome):
    """The `tool.after` hooks have seen a result. What they said joins it, before any request carries it."""

    kind: Literal["tool.feedback"] = "tool.feedback"
    call_id: str
    texts: tuple[str, ...]


class ToolsChanged(Outcome):
    """An MCP server changed what it offers. From the next request on, the run has this."""

    kind: Literal["tools.changed"] = "tools.changed"
    added: tuple[ToolDefinition, ...]
    changed: tuple[ToolDefinition, ...]
    removed: tuple[str, ...]
    instructions_changed: bool


class ElicitationRequested(Outcome):
    """An MCP server asks the person something. The run stays active, since its call is in flight."""

    kind: Literal["elicitation.requested"] = "elicitation.requested"
    elicitation_id: str
    call_id: str
    elicitation: Elicitation


class ElicitationResolved(Outcome):
    """Durable before the server is sent an answer. If two have one id, the first was never sent."""

    kind: Literal["elicitation.resolved"] = "elicitation.resolved"
    elicitation_id: str
    call_id: str
    reply: ElicitationReply
    reason: str | None = None
    """Why Iris replied in the person's place."""


class SubagentStarted(Decision):
    """Durable with the call's claim. The child's own events are in its own conversation."""

    kind: Literal["subagent.started"] = "subagent.started"
    call_id: str
    selector: str
    child_session_id: str
    child_run_id: str


class SubagentReturned(Outcome):
    """The child has ended, or waits for a person."""

    kind: Literal["subagent.returned"] = "subagent.returned"
    call_id: str
    usage: Usage
    """What it has used since it last returned."""
    steps: int = 0
    """Those that it has taken since then."""


class InteractionRequested(Decision):
    kind: Literal["interaction.requested"] = "interaction.requested"
    interaction: PendingInteraction


class RunWaiting(Decision):
    """The run has done what the answers so far allow. It waits for these, and for no others."""

    kind: Literal["run.waiting"] = "run.waiting"
    interaction_ids: tuple[str, ...]


class InteractionResolved(Decision):
    """Anyone may append it, even while the run is at work on an earlier call."""

    kind: Literal["interaction.resolved"] = "interaction.resolved"
    interaction_id: str
    call_id: str
    tool_name: str
    response: Response


class GrantsWithdrawn(Decision):
    """These calls are asked about again. It belongs to no run, and anyone may append it."""

    kind: Literal["grants.withdrawn"] = "grants.withdrawn"
    grants: tuple[Grant, ...]


class InputSteered(Outcome, MessageEvent):
    """Input that joined a run while it was at work."""

    kind: Literal["input.steered"] = "input.steered"
    message: UserMessage


class ReminderAdded(Decision, MessageEvent):
    """The model had answered, and is asked to look at something before the run ends."""

    is_iris_speaking = True

    kind: Literal["reminder.added"] = "reminder.added"
    source: str
    message: UserMessage


class OverviewEntered(Outcome):
    """From here on, the requests of runs that may read these namespaces carry this text."""

    kind: Literal["overview.entered"] = "overview.entered"
    namespaces: tuple[str, ...]
    text: str


class GoalChanged(Decision):
    """By a person. It belongs to no run, and anyone may append it."""

    kind: Literal["goal.changed"] = "goal.changed"
    goal: Goal | None = None


class SessionRenamed(Decision):
    """It belongs to no run, and anyone may append it. With no title, the first input gives one again."""

    kind: Literal["session.renamed"] = "session.renamed"
    title: str


class CancelRequested(Decision):
    """Anyone may append it, without the lease."""

    kind: Literal["cancel.requested"] = "cancel.requested"
    reason: str | None = None
    actor: str | None = None


class HistoryCopied(Decision):
    """The first event of a fork. It belongs to no run."""

    kind: Literal["history.copied"] = "history.copied"
    source_run_id: str
    ancestors: tuple[str, ...]
    """The conversations whose messages these are."""
    messages: tuple[Message, ...]
    window: Window
    summary: str
    measured: tuple[int, int] | None = None
    notes: dict[str, str]
    memory_namespace: str | None = None
    owner: str | None = None


class HistoryImported(Decision):
    """The first messages of a conversation, which Iris had no part in. It belongs to no run."""

    kind: Literal["history.imported"] = "history.imported"
    messages: tuple[Message, ...]
    system_messages_left_out: int = 0
    digest: str
    """Of what was given, so that the same import again is known."""
    memory_namespace: str | None = None
    owner: str | None = None


class ForkCreated(Decision):
    """In each ancestor of a fork, so that deleting one can say where its text lives on."""

    kind: Literal["fork.created"] = "fork.created"
    fork_session_id: str


class ChatOpened(Decision):
    """In the journal of chats: which conversation a chat went on with."""

    kind: Literal["chat.opened"] = "chat.opened"
    chat_session_id: str
    scope: str
    memory_namespace: str | None = None


class EndingNoted(Decision, MessageEvent):
    """The run was stopped, or failed. The message says so, so that the model doesn't take its input up."""

    is_iris_speaking = True

    kind: Literal["ending.noted"] = "ending.noted"
    message: AssistantMessage | UserMessage
    partial_text: str = ""
    """What had been streamed of an unfinished reply. The message begins with it."""


class RunUndone(Decision, MessageEvent):
    """A person takes back what a run did to the workspace. It belongs to no run, and precedes the change."""

    is_iris_speaking = True

    kind: Literal["run.undone"] = "run.undone"
    undone_run_id: str
    is_redo: bool = False
    """It is an undo that is taken back."""
    message: UserMessage


class RunFinished(Decision):
    kind: Literal["run.finished"] = "run.finished"
    stop_reason: StopReason
    error: RunError | None = None
    output: JsonValue = None
