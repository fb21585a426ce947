"""The two facts that tie a run to its sources."""

from collections.abc import Iterable

from iris_domain.documents import SourceDocument
from iris_domain.journal.events import ConfigurationApplied, SourceAdopted
from iris_domain.provenance.configuration import EffectiveConfiguration
from iris_domain.values import canonical_bytes, digest_of, json_bytes
from iris_runtime.agent import Agent
from iris_runtime.context.templates import PromptSet
from iris_runtime.features.base import Parts
from iris_runtime.journal.run_journal import Journal


def stage_configuration(agent: Agent, journal: Journal) -> None:
    configuration = agent.describe()
    digest, data = configuration.derived(_as_blob)
    event = ConfigurationApplied(
        activation_id=journal.run.activation_id,
        agent_id=agent.config.name,
        configuration_snapshot_id=configuration.configuration_snapshot_id,
        parent_run_id=journal.run.started.parent_run_id,
        constructed_at=configuration.constructed_at,
        blob=digest,
        configuration=configuration,
    )
    journal.stage(event, {digest: data})
    journal.catalog = agent.toolbox.catalog


def adoption(
    agent: Parts, adopter: str, documents: Iterable[SourceDocument]
) -> tuple[SourceAdopted, dict[str, bytes]]:
    """For the moment when a source is consumed, never for when its file is written."""
    redacted = tuple(document.redacted(agent.cleaner.text) for document in documents)
    blobs = {digest_of(data): data for data in map(canonical_bytes, redacted)}
    return SourceAdopted(adopter=adopter, blobs=tuple(blobs), documents=redacted), blobs


def stage_adoption(agent: Parts, journal: Journal, adopter: str, documents: Iterable[SourceDocument]) -> None:
    event, blobs = adoption(agent, adopter, documents)
    place = {"activation_id": journal.run.activation_id, "step": journal.run.steps}
    journal.stage(event.model_copy(update=place), blobs)


def adopt_prompts(agent: Agent, journal: Journal, adopter: str) -> PromptSet:
    """Take an operation's one snapshot of the templates. It is on record even if the operation fails."""
    prompts = agent.snapshot_prompts()
    stage_adoption(agent, journal, adopter, prompts.documents.values())
    return prompts


def _as_blob(configuration: EffectiveConfiguration) -> tuple[str, bytes]:
    # The time goes in the event, so that runners with one configuration share one blob.
    data = json_bytes(configuration, exclude={"constructed_at"})
    return digest_of(data), data
