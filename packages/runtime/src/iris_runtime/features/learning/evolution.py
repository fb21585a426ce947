"""Distilling finished runs into the experience skill, and into revisions of what is listed as a target."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, JsonValue

from iris_domain.cleaning import MASK
from iris_domain.config.fields import Integer, Section, Text
from iris_domain.documents import SourceDocument
from iris_domain.errors import IrisConfigError
from iris_domain.journal.fold import Conversation
from iris_domain.journal.maintenance import ChangeProposed
from iris_domain.revisions import Revision, RevisionKind
from iris_domain.values import compact_json
from iris_runtime.context.templates import PromptSet
from iris_runtime.context.tokens import estimate_text
from iris_runtime.features.learning.cycle import Cycle, UnusableAnswer
from iris_runtime.features.learning.material import pending_batches, room_beside
from iris_runtime.features.learning.prompt_checks import check_replacement
from iris_runtime.features.learning.revising import EvolutionFiles, revision_of, settle_revisions

_OPERATION = "project_skill_update"
Lesson = Annotated[Text, Field(max_length=1000)]


class _Answer(Section):
    add: list[Lesson] = Field(default_factory=list)
    remove: list[Lesson] = Field(default_factory=list)
    prompts: dict[str, Text] = Field(default_factory=dict)
    config: dict[str, JsonValue] = Field(default_factory=dict)
    reason: str = Field(default="", max_length=1000)
    messages: list[Integer] = Field(default_factory=list)


async def evolve(cycle: Cycle, files: EvolutionFiles) -> None:
    await settle_revisions(cycle, files)
    config, cases = cycle.agent.config.evolution, cache(cycle.agent.read_cases)

    def room() -> int:
        return snapshot.room

    snapshot = _Snapshot.take(cycle, files)
    # The skill and the prompts are everyone's, so one user's namespace is no material for them.
    async for batch in pending_batches(cycle, room, lambda run: run.memory_namespace is None):
        if config.tests:
            # A wrong case is found before anything is paid for.
            cases()
        await cycle.record_adoption(_OPERATION, snapshot.documents)
        try:
            answer = await cycle.ask(
                _OPERATION, snapshot.prompt(batch.transcript), config.output_budget_tokens, _Answer
            )
            revisions = tuple(revision for revision in snapshot.revisions(answer) if revision.hunks)
            if not batch.cited(answer.messages) and revisions:
                raise UnusableAnswer("The answer cites no message for its changes.")
            if revisions and config.tests:
                from iris_runtime.features.learning.verdicts import with_verdict

                revisions = await with_verdict(cycle, files, cases(), revisions)
        except UnusableAnswer as error:
            await cycle.fail(_OPERATION, error, batch.material)
        else:
            cycle.allowance.note_success()
            await cycle.commit(ChangeProposed(material=tuple(batch.material.values()), revisions=revisions))
            await settle_revisions(cycle, files)
        snapshot = _Snapshot.take(cycle, files)


@dataclass(frozen=True)
class _Snapshot:
    cycle: Cycle
    files: EvolutionFiles
    prompts: PromptSet
    skill: SourceDocument | None
    policy: SourceDocument | None
    yaml: SourceDocument | None

    @classmethod
    def take(cls, cycle: Cycle, files: EvolutionFiles) -> Self:
        path = files.config_path if cycle.agent.config.evolution.config_targets else None
        skill, yaml = (
            files.read(files.skill_path, RevisionKind.SKILL),
            files.read(path, "agent") if path else None,
        )
        return cls(cycle, files, cycle.agent.snapshot_prompts(), skill, files.read_policy(), yaml)

    @property
    def documents(self) -> list[SourceDocument]:
        others = (self.skill, self.policy, self.yaml and self.files.editor.redacted(self.yaml))
        return [*self.prompts.documents.values(), *(document for document in others if document)]

    @cached_property
    def room(self) -> int:
        budget = self.cycle.agent.config.evolution.input_budget_tokens
        return room_beside(self.prompt(""), budget, "evolution.input_budget_tokens")

    def prompt(self, transcript: str) -> str:
        config, own = self.cycle.agent.config.evolution, self._own_lines()
        values = self.files.editor.values(self.yaml) if self.yaml else {}
        targets = {
            "prompts": {name: self.prompts.documents[name].require_text() for name in config.prompt_targets},
            "config": {key: values.get(key) for key in config.config_targets},
        }
        lines = self.skill.require_text().splitlines() if self.skill else []
        return self.prompts.render(
            _OPERATION,
            lessons="\n".join(
                line if line in own else f"{line} (locked)" for line in lines if line.strip("- ")
            ),
            policy=self.policy.text if self.policy else "",
            targets=compact_json(targets) if any(targets.values()) else "",
            max_chars=config.skill_max_chars,
            transcript=transcript,
        )

    def revisions(self, answer: _Answer) -> Iterator[Revision]:
        config = self.cycle.agent.config.evolution
        unlisted = {*answer.prompts} - {*config.prompt_targets} | {*answer.config} - {*config.config_targets}
        if unlisted:
            raise UnusableAnswer(f"The answer changes '{min(unlisted)}', which is not listed as a target.")
        if MASK in answer.model_dump_json():
            raise UnusableAnswer("The answer holds a masked credential.")
        try:
            if answer.add or answer.remove:
                text = self._skill_text(answer)
                yield revision_of(
                    self.cycle, RevisionKind.SKILL, self.files.skill_path, self.skill, text, answer.reason
                )
            for name, text in answer.prompts.items():
                yield self._prompt_revision(name, text, answer.reason)
            if answer.config and self.yaml:
                yield self._config_revision(self.yaml, answer)
        except IrisConfigError as error:
            raise UnusableAnswer(f"The revision is not valid. {error}") from None

    def _own_lines(self) -> set[str]:
        """All others are a person's."""
        hunks = (
            h
            for r in self.cycle.ledger.revisions
            if r.kind is RevisionKind.SKILL and not r.undoes
            for h in r.hunks
        )
        return {line for hunk in hunks for line in hunk.after.splitlines() if line.startswith("- ")}

    def _skill_text(self, answer: _Answer) -> str:
        before = self.skill.text or "" if self.skill else ""
        before = before if before.strip() else f"{self.prompts.render('project_skill')}\n\n"
        lines, ending = before.splitlines(keepends=True), "\r\n" if "\r\n" in before else "\n"
        removed = set(map(_as_line, answer.remove))
        if foreign := removed - (self._own_lines() & set(before.splitlines())):
            raise UnusableAnswer(
                f"The answer removes {min(foreign)[:100]!r}, which is not a line of its own."
            )
        text = "".join(line for line in lines if line.rstrip("\r\n") not in removed)
        for line in dict.fromkeys(map(_as_line, answer.add)):
            if line not in text.splitlines():
                text += ending * (not text.endswith("\n")) + line + ending
        if len(text) > max(limit := self.cycle.agent.config.evolution.skill_max_chars, len(before)):
            raise UnusableAnswer(f"The skill would be over evolution.skill_max_chars ({limit:,}).")
        return text

    def _prompt_revision(self, name: str, text: str, reason: str) -> Revision:
        current = self.prompts.documents[name]
        check_replacement(current, text)
        own_file = current if current.kind == "prompt" else None
        path = Path(current.original_path) if own_file else self.files.prompts_root / f"{name}.j2"
        unchanged = text.strip() == current.require_text().strip()
        after = (own_file.text if own_file else None) if unchanged else f"{text.rstrip()}\n"
        return revision_of(self.cycle, RevisionKind.PROMPT, path, own_file, after, reason)

    def _config_revision(self, yaml: SourceDocument, answer: _Answer) -> Revision:
        agent, text = self.cycle.agent, self.files.editor.edited(yaml, answer.config)
        values = self.files.editor.values(yaml.model_copy(update={"text": text}))
        fixed = agent.context.fixed_tokens(Conversation(), trimmed=True)
        fixed += estimate_text(str(values.get("system") or "")) - estimate_text(agent.config.system or "")
        is_about_size = bool({"system", "compaction.input_budget_tokens"} & answer.config.keys())
        if is_about_size and 2 * fixed > int(str(values["compaction.input_budget_tokens"])):
            raise UnusableAnswer("The system text and the tools would take over half of the budget.")
        return revision_of(
            self.cycle, RevisionKind.CONFIG, Path(yaml.original_path), yaml, text, answer.reason
        )


def _as_line(lesson: str) -> str:
    return f"- {' '.join(lesson.split()).removeprefix('- ')}"
