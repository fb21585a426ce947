"""Rewind: recording what each run does to the workspace, showing it, and taking it back."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from iris_domain.errors import IrisNotFoundError
from iris_domain.journal.events import SubagentStarted, ToolClaimed
from iris_domain.ports.store import RunRow
from iris_domain.ports.workspace_history import RecordedChange, Recording
from iris_domain.rewind import RunDiff, UndoReport
from iris_domain.runs import Run
from iris_runtime.features.base import Feature, Parts
from iris_runtime.features.rewind.patches import describe_changes
from iris_runtime.features.rewind.undoing import Undo
from iris_runtime.journal.reader import read_run_events, require_run
from iris_runtime.journal.run_journal import Journal
from iris_runtime.journal.writer import Publish


class Rewind(Feature):
    name, if_off = "rewind", "This agent doesn't record what its runs change. Set session.rewind: true."

    @asynccontextmanager
    async def around_effects(self, journal: Journal) -> AsyncIterator[None]:
        run = journal.run.summary()
        if run.parent_run_id:
            # A subagent's changes are its parent's.
            run = _run_of(await require_run(self.parts.store, run.parent_run_id))
        async with self.parts.workspace_history().recording(_recording(run)):
            yield

    @staticmethod
    async def erase_files(parts: Parts, session_id: str) -> None:
        await parts.workspace_history().erase(session_id)

    async def diff(self, run_id: str, *, patches: bool, only_sure: bool) -> RunDiff:
        _, changes, withheld = await self._changes(run_id, only_sure=only_sure)
        files = await describe_changes(
            self.parts.workspace_history(), changes, self.parts.cleaner, patches=patches
        )
        return RunDiff(run_id=run_id, files=tuple(files), withheld=withheld)

    async def undo(
        self, run_id: str, publish: Publish, *, undoes: bool, dry_run: bool, force: bool, only_sure: bool
    ) -> UndoReport:
        """Or, without `undoes`, redo."""
        run, changes, withheld = await self._changes(run_id, only_sure=only_sure)
        undo = Undo(self.parts, run, _recording(run).key, publish, undoes=undoes)
        report = await undo.carry_out(changes, dry_run=dry_run, force=force)
        return report.model_copy(update={"withheld": withheld})

    async def _changes(self, run_id: str, *, only_sure: bool) -> tuple[Run, list[RecordedChange], int]:
        run = _run_of(row := await require_run(self.parts.store, run_id))
        changes = await self.parts.workspace_history().changes(_recording(run).key)
        if changes is None and await self._had_effects(row):
            raise IrisNotFoundError(
                f"There is no record of what run '{run_id}' changed. Rewind was off then, it ran on "
                "another machine, or it was killed before its first call had begun."
            )
        hidden = {change.path for change in changes or () if change.is_unsure and only_sure}
        return run, [change for change in changes or () if change.path not in hidden], len(hidden)

    async def _had_effects(self, row: RunRow) -> bool:
        """So that a missing record never passes for a run that changed nothing."""
        async for event in read_run_events(self.parts.store, row):
            if isinstance(event, ToolClaimed) and not event.repeatable:
                return True
            if isinstance(event, SubagentStarted):
                child = await self.parts.store.find_run(event.child_run_id)
                if child and await self._had_effects(child):
                    return True
        return False


def _run_of(row: RunRow) -> Run:
    return Run.model_validate_json(row.summary)


def _recording(run: Run) -> Recording:
    # With its time, since the id of a deleted run may be used again.
    return Recording(f"{run.created_at.timestamp():.6f} {run.run_id}", run.session_id)
