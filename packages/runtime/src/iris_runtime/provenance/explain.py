"""Why did the agent do that? Answered from the store alone."""

from iris_domain.errors import IrisNotFoundError, IrisStoreError
from iris_domain.journal.events import (
    ActivationStarted,
    Event,
    ModelFailed,
    ModelReplied,
    StoredConfiguration,
)
from iris_domain.journal.requests import WHOLE_HISTORY, interleave
from iris_domain.journal.window import reference
from iris_domain.ports.store import Store
from iris_domain.provenance.differences import Change, configuration_changes
from iris_domain.provenance.reports import ActivationSummary, RunExplanation, StepContext, StepExplanation
from iris_runtime.journal.reader import with_content
from iris_runtime.provenance.past_run import PastRun, Step
from iris_runtime.provenance.spending import model_in


async def explain_run(store: Store, run_id: str) -> RunExplanation:
    past = await PastRun.load(store, run_id)
    timeline: list[Event] = []
    activations, intact = [], True
    for event in past.events:
        try:
            timeline.append(await with_content(store, event))
        except IrisStoreError:
            # The rest of the story is still worth telling.
            timeline.append(event)
            intact = False
    causes = {event.activation_id: event.cause for event in timeline if isinstance(event, ActivationStarted)}
    for applied in (event for event in timeline if isinstance(event, StoredConfiguration)):
        summary = ActivationSummary(
            activation_id=applied.activation_id,
            cause=causes[applied.activation_id],
            at=applied.at,
            configuration_snapshot_id=applied.configuration_snapshot_id,
            changes=tuple(await _changes(past, applied)) if intact else (),
        )
        activations.append(summary)
    unverified = [
        step.step
        for step in past.steps
        if not (request := await past.rebuild(step.request)) or request.digest != step.request.digest
    ]
    return RunExplanation(
        run=past.run.summary(),
        activations=tuple(activations),
        timeline=tuple(timeline),
        steps=tuple(_context(past, step) for step in past.steps),
        unverified_steps=tuple(unverified),
        verified=intact and not unverified,
    )


async def explain_step(store: Store, run_id: str, number: int) -> StepExplanation:
    past = await PastRun.load(store, run_id)
    steps = past.steps
    if not 0 <= number < len(steps):
        known = f"Its steps are 0 to {len(steps) - 1}." if steps else "It has none."
        raise IrisNotFoundError(f"Run '{run_id}' has no step {number}. {known}")
    step, record = steps[number], steps[number].request
    request, applied = await past.rebuild(record), await past.applied_before(step.sequence)
    window, inserted = record.window or WHOLE_HISTORY, [(i.position, i.source) for i in record.insertions]
    shown = ["history"] * len(past.history[window.start : record.end])
    sources = interleave(window, ["history"] * len(window.pinned), shown, inserted)
    return StepExplanation(
        run_id=run_id,
        step=number,
        activation_id=applied.activation_id if applied else "",
        configuration_snapshot_id=applied.configuration_snapshot_id if applied else "",
        request=request,
        verified=request is not None and request.digest == record.digest,
        digest=record.digest,
        context=_context(past, step),
        message_sources=tuple(sources),
        reply=step.message if isinstance(step, ModelReplied) else None,
        error=step.error if isinstance(step, ModelFailed) else None,
    )


def _context(past: PastRun, step: Step) -> StepContext:
    record, window = step.request, step.request.window or WHOLE_HISTORY
    stored = past.history[window.start : record.end] if window.shortenings else []
    pairs = enumerate(zip(stored, window.show(stored), strict=True), window.start)
    reported = step.input_tokens or step.usage.input_tokens if isinstance(step, ModelReplied) else 0
    return StepContext(
        step=step.step,
        model=step.model or (record.head in past.blobs and model_in(past.blobs[record.head])) or None,
        tokens=record.tokens or record.estimate,
        reported_tokens=reported or None,
        budget=record.budget,
        summarised_messages=window.start - len(window.pinned),
        shortened=tuple(
            reference(index)
            for index, (whole, shown) in pairs
            if shown is not whole and whole.role != "assistant"
        ),
        dropped=record.dropped or (),
    )


async def _changes(past: PastRun, applied: StoredConfiguration) -> list[Change]:
    previous = await past.applied_before(applied.sequence)
    if previous is None or previous.blob == applied.blob:
        return []
    return configuration_changes(await past.configuration(previous), await past.configuration(applied))
