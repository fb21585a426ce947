"""Asking for all that a reply's calls wait for. The calls still run in their order."""

from collections.abc import Sequence

from iris_domain.interactions import PendingInteraction
from iris_domain.journal.events import InteractionRequested, RunWaiting
from iris_runtime.journal.run_journal import Journal


def stage_wait(journal: Journal, wanted: Sequence[PendingInteraction]) -> None:
    """`wanted` replaces what was pending for its calls. Nothing is asked for twice."""
    run, calls = journal.run, {asked.call_id for asked in wanted}
    had_pending, places = bool(run.pending), {call_id: at for at, call_id in enumerate(run.open_calls)}
    others = (asked for asked in run.pending.values() if asked.call_id not in calls)
    waits = sorted((*wanted, *others), key=lambda asked: places[asked.call_id])
    # The first open call can go on after all: its subagent was paused, or its answer has just come.
    if places[waits[0].call_id] or waits[0].interaction_id in run.responses:
        return
    waits = [asked for asked in waits if asked.interaction_id not in run.responses]
    for asked in waits:
        if asked.interaction_id not in run.pending:
            journal.stage(InteractionRequested(interaction=asked))
    if had_pending:
        journal.stage(RunWaiting(interaction_ids=tuple(asked.interaction_id for asked in waits)))
