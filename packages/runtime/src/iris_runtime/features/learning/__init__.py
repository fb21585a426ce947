"""Learning from finished runs. A host's `MaintenanceCoordinator` does the work, between runs."""

from collections.abc import Iterator

from iris_domain.errors import ConfigProblem, nearest
from iris_runtime.features.base import Feature
from iris_runtime.journal.run_journal import Journal


class Learning(Feature):
    name = "learning"
    _has_noted_origin = False

    async def stage_context(self, journal: Journal) -> None:
        if not self._has_noted_origin:
            self._has_noted_origin = True
            await self.parts.note_origin()

    def problems(self) -> Iterator[ConfigProblem]:
        config = self.parts.config
        source, evolution = config.source, config.evolution
        if not evolution.enabled:
            return
        known = [
            name
            for name, document in self.parts.prompts.documents.items()
            if document.kind != "unused_prompt"
        ]
        for index, name in enumerate(evolution.prompt_targets):
            if name not in known:
                message = f"Iris has no prompt named '{name}'"
                yield source.keys.problem(f"evolution.prompt_targets.{index}", message, nearest(name, known))
        skills = [skill.name for skill in self.parts.skills]
        if (policy := evolution.policy_skill) and policy not in skills:
            yield source.keys.problem(
                "evolution.policy_skill", f"there is no skill '{policy}'", nearest(policy, skills)
            )
        if evolution.config_targets and not source.documents:
            yield source.keys.problem(
                "evolution.config_targets", "needs a configuration that was loaded from a YAML file"
            )
        elif "system" in evolution.config_targets and config.context:
            yield source.keys.problem(
                "evolution.config_targets", "lists system, but this agent has a context file"
            )
