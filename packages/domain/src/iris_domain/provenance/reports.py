"""The answers of `explain` and `replay`."""

from pydantic import AwareDatetime, SerializeAsAny

from iris_domain.journal.events import ActivationCause, Event
from iris_domain.messages import AssistantMessage
from iris_domain.model.request import ModelRequest
from iris_domain.provenance.configuration import EffectiveConfiguration
from iris_domain.provenance.differences import Change
from iris_domain.runs import Run, RunError
from iris_domain.values import Frozen


class ActivationSummary(Frozen):
    activation_id: str
    cause: ActivationCause
    at: AwareDatetime
    configuration_snapshot_id: str
    changes: tuple[Change, ...]
    """Since the conversation's activation before this one, if there was any."""


class RunConfiguration(Frozen):
    activation_id: str
    configuration: EffectiveConfiguration
    changes: tuple[Change, ...] | None
    """From that to today's. `None` for a subagent that is no longer in the catalog."""


class StepContext(Frozen):
    """How one request stood against its budget."""

    step: int
    model: str | None = None
    """`provider/name` of the one that was asked."""
    tokens: int
    """As estimated before it was sent."""
    reported_tokens: int | None
    budget: int
    summarised_messages: int
    shortened: tuple[str, ...]
    """The references of the results that it carried as previews."""
    dropped: tuple[str, ...]
    """The keys of the contributions that were left out."""


class RunExplanation(Frozen):
    run: Run
    activations: tuple[ActivationSummary, ...]
    timeline: tuple[SerializeAsAny[Event], ...]
    steps: tuple[StepContext, ...]
    unverified_steps: tuple[int, ...]
    verified: bool
    """Every step's request was rebuilt and matches its digest."""


class StepExplanation(Frozen):
    run_id: str
    step: int
    activation_id: str
    configuration_snapshot_id: str
    request: ModelRequest | None
    """Rebuilt from the store. `None` if a part of it is missing or unreadable."""
    verified: bool
    """The rebuilt request has the digest that was recorded when it was sent."""
    digest: str
    context: StepContext
    message_sources: tuple[str, ...]
    """For each of the request's messages: `history`, `summary`, a context section, or a contribution."""
    reply: AssistantMessage | None
    error: RunError | None


class ReplayReport(Frozen):
    run_id: str
    same: bool
    steps: int
    step: int | None
    """The first step whose request would differ."""
    difference: Change | None
    changes: tuple[Change, ...]
    """From the configuration of that step, or of the last one, to today's."""
    subagent_run_id: str | None = None
    """Set if only a subagent's request would differ. The steps and changes are then that run's."""
