"""The files that evolution may change, and publishing and undoing its revisions of them."""

from pathlib import Path

from iris_domain.config.features import SkillsConfig
from iris_domain.documents import SourceDocument
from iris_domain.errors import IrisConflictError, IrisNotFoundError, IrisRunStateError
from iris_domain.journal.maintenance import ChangeProposed, ChangeSettled
from iris_domain.revisions import Revision, RevisionKind, hunks_between, with_hunks, without_hunks
from iris_domain.values import digest_of
from iris_runtime.features.base import Parts
from iris_runtime.features.learning.cycle import Cycle, UnusableAnswer
from iris_runtime.ids import new_id

SKILL_NAME = "project-experience"


class EvolutionFiles:
    def __init__(self, parts: Parts) -> None:
        config, self._parts = parts.config, parts
        self._skills = {skill.name: Path(skill.path) for skill in parts.skills}
        root = parts.resolve((config.skills or SkillsConfig()).root)
        self.documents, self.editor = parts.documents, parts.config_editor()
        self.skill_path = self._skills.get(SKILL_NAME, root / SKILL_NAME / "SKILL.md")
        self.prompts_root, self.config_path = parts.resolve(config.prompts.root), config.source.path

    def read_policy(self) -> SourceDocument | None:
        name = self._parts.config.evolution.policy_skill
        return self._parts.read_skill(self._skills[name]) if name else None

    def path_of(self, revision: Revision) -> Path:
        """As it is now. The recorded one may be gone, or in the folder which this is a copy of."""
        path, has_moved = Path(revision.path), len(self._parts.origin.places) > 1
        if revision.kind is RevisionKind.CONFIG:
            return (
                self.config_path
                if self.config_path and (has_moved or not self.documents.exists(path))
                else path
            )
        if not has_moved:
            return path
        return self.skill_path if revision.kind is RevisionKind.SKILL else self.prompts_root / path.name

    def text_after(self, revision: Revision) -> str | None:
        current = self.read(Path(revision.path), revision.kind)
        return revision.result and with_hunks(current.text or "" if current else "", revision.hunks)

    def read(self, path: Path, kind: str) -> SourceDocument | None:
        if not self.documents.exists(path):
            return None
        (document := self.documents.read(path, kind=kind)).require_text()
        return document


def revision_of(
    cycle: Cycle,
    kind: RevisionKind,
    path: Path,
    before: SourceDocument | None,
    after: str | None,
    reason: str,
) -> Revision:
    hunks = hunks_between(before.text or "" if before else "", after or "")
    if cycle.agent.cleaner.value(hunks) != hunks:
        raise UnusableAnswer(f"The lines of {path} that would change hold a credential.")
    return Revision(
        revision_id=new_id("rev"),
        kind=kind,
        path=str(path),
        reason=reason,
        at=cycle.agent.clock.now(),
        base=_fingerprint(before.text if before else None),
        result=_fingerprint(after),
        hunks=hunks,
    )


async def settle_revisions(cycle: Cycle, files: EvolutionFiles) -> ChangeSettled | None:
    """If the first file has been edited meanwhile, nothing is published. Any later one is only skipped."""
    if (proposal := cycle.ledger.proposal) is None:
        return None
    await cycle.hold()
    if rejected := tuple(revision.revision_id for revision in proposal.revisions if revision.is_rejected):
        # Its material is used up, or each cycle would pay for the same idea again.
        await cycle.commit(settled := ChangeSettled(applied=True, skipped=rejected))
        return settled
    first, rest = proposal.revisions[:1], proposal.revisions[1:]
    applied = all(_publish(files, revision) for revision in first)
    skipped = tuple(revision.revision_id for revision in rest if applied and not _publish(files, revision))
    await cycle.commit(settled := ChangeSettled(applied=applied, skipped=skipped))
    return settled


async def undo_revision(cycle: Cycle, files: EvolutionFiles, revision_id: str) -> Revision:
    await settle_revisions(cycle, files)
    revisions = cycle.ledger.revisions
    if (old := next((one for one in revisions if one.revision_id == revision_id), None)) is None:
        raise IrisNotFoundError(f"There is no revision '{revision_id}'.")
    if any(one.undoes == revision_id for one in revisions):
        raise IrisRunStateError(f"Revision '{revision_id}' has already been undone.")
    current = files.read(path := files.path_of(old), old.kind)
    text = without_hunks(current.text or "" if current else "", old.hunks)
    # In a file that has changed, nothing marks the place from which lines were only removed.
    has_changed = _fingerprint(current.text if current else None) != old.result
    if text is None or (has_changed and not all(hunk.after for hunk in old.hunks)):
        raise IrisConflictError(
            f"Those lines of {path} have changed since. Undo later revisions first, or edit it by hand."
        )
    if current and old.kind is RevisionKind.CONFIG:
        files.editor.values(current.model_copy(update={"text": text}))
    if old.base is None and text:
        raise IrisConflictError(f"That revision made {path}, which has been added to since. Edit it by hand.")
    undoing = revision_of(
        cycle, old.kind, path, current, None if old.base is None else text, f"Undoes {revision_id}."
    )
    await cycle.commit(
        ChangeProposed(revisions=(undoing := undoing.model_copy(update={"undoes": revision_id}),))
    )
    if not (settled := await settle_revisions(cycle, files)) or not settled.applied:
        raise IrisConflictError(f"{path} was edited at this very moment, so nothing was undone.")
    return undoing


def _publish(files: EvolutionFiles, revision: Revision) -> bool:
    current = files.read(path := files.path_of(revision), revision.kind)
    found = _fingerprint(current.text if current else None)
    if found != revision.base:
        return found == revision.result
    try:
        if revision.result is None:
            files.documents.delete(path)
        else:
            files.documents.replace(
                path, with_hunks(current.text or "" if current else "", revision.hunks), expected=current
            )
    except IrisConflictError:
        return False
    return True


def _fingerprint(text: str | None) -> str | None:
    return None if text is None else digest_of(text.encode())
