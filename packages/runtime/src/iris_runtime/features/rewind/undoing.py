"""An undo or a redo: plan it, tell the model, and then change the files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from iris_domain.errors import IrisConflictError, IrisRunStateError, IrisStoreError
from iris_domain.journal.events import ActivationStarted, RunUndone
from iris_domain.messages import UserMessage, text_content
from iris_domain.ports.workspace_history import RecordedChange, is_folder
from iris_domain.rewind import LeftAlone, UndoReport
from iris_domain.runs import Run
from iris_runtime.features.base import Parts
from iris_runtime.features.rewind.planning import Obstacle, Plan, plan
from iris_runtime.journal.opening import open_conversation
from iris_runtime.journal.reader import read_run, require_run
from iris_runtime.journal.writer import Publish

_MAX_NAMED, _MAX_NAME_CHARS, _MAX_TASK_CHARS = 20, 120, 100


@dataclass(frozen=True)
class Undo:
    parts: Parts
    run: Run
    key: str
    publish: Publish
    undoes: bool

    async def carry_out(self, changes: Sequence[RecordedChange], *, dry_run: bool, force: bool) -> UndoReport:
        version, history = await self._idle_version(), self.parts.workspace_history()
        places = await history.places([change.path for change in changes]) if changes else {}
        planned = plan(changes, places, undoes=self.undoes, force=force)
        folders = {c.path for c in changes if all(is_folder(s) for s in (c.before, c.after) if s)}
        report = self._report(planned, folders, {})
        if dry_run or not planned.steps:
            return report
        # First, so that no kill can leave files changed behind the model's back.
        if (version := await self._tell(report, version)) == 0:
            raise IrisConflictError(
                f"Conversation '{self.run.session_id}' has moved on. Nothing was changed."
            )
        try:
            failures = await history.restore(self.key, list(planned.steps.values()), undoes=self.undoes)
        except IrisStoreError as error:
            raise IrisStoreError(f"{error} Some files may be done. Ask again to finish.") from error
        if failures:
            await self._tell(report := self._report(planned, folders, failures), version)
        return report

    async def _idle_version(self) -> int:
        conversation = await open_conversation(self.parts.store, self.run.session_id)
        if (latest := conversation.run) and not latest.finished:
            raise IrisRunStateError(
                f"Run '{latest.run_id}' of this conversation has not ended. Let it finish, or cancel it."
            )
        return conversation.version

    def _report(self, planned: Plan, folders: set[str], failures: Mapping[str, str]) -> UndoReport:
        def name(path: str) -> str:
            return self.parts.cleaner.text(f"{path}/" if path in folders else path)

        done = [step for path, step in sorted(planned.steps.items()) if path not in failures]
        obstacles = planned.obstacles | {path: Obstacle(why) for path, why in failures.items()}
        return UndoReport(
            run_id=self.run.run_id,
            restored=tuple(name(step.path) for step in done if step.wanted),
            removed=tuple(name(step.path) for step in done if not step.wanted),
            left_alone=tuple(
                LeftAlone(path=name(path), reason=why.reason, can_be_forced=why.can_be_forced)
                for path, why in sorted(obstacles.items())
            ),
        )

    async def _tell(self, report: UndoReport, version: int) -> int:
        """Returns the journal's new version, or 0 if a run has begun meanwhile."""
        store = self.parts.store
        task = (await read_run(store, await require_run(store, self.run.run_id))).started.task
        what = "taken back" if self.undoes else "put back, after an undo,"
        lines = [
            f"[The user has {what} the changes that you made to files for the request "
            f"{' '.join(task.split())[:_MAX_TASK_CHARS]!r}.",
            *_listed("Restored", report.restored),
            *_listed("Removed", report.removed),
            *_listed("Left as they are", [one.path for one in report.left_alone]),
            "Read a file again before you rely on it. Don't reverse this unless asked to.]",
        ]
        event = RunUndone(
            undone_run_id=self.run.run_id,
            is_redo=not self.undoes,
            message=UserMessage(content=text_content("\n".join(lines))),
        )
        writer = self.parts.writer(self.run.session_id, version)
        stored = await writer.write_beside(event, unless=lambda other: isinstance(other, ActivationStarted))
        if stored is None:
            return 0
        self.publish(stored)
        return stored.sequence


def _listed(label: str, paths: Sequence[str]) -> list[str]:
    named = ", ".join(repr(path[-_MAX_NAME_CHARS:]) for path in paths[:_MAX_NAMED])
    more = f", and {len(paths) - _MAX_NAMED:,} more" if len(paths) > _MAX_NAMED else ""
    return [f"{label}: {named}{more}."] if paths else []
