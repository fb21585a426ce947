"""Memory, checklists, goals and evolution, for the agents that turn them on."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from iris._assembly.container import Container, is_injected
from iris._assembly.state_documents import StateDocuments
from iris._loading.paths import absolute
from iris._loading.skills import read_skill_body
from iris_disk.claiming import claim_file, claim_page
from iris_domain.config.agent import source_of
from iris_domain.config.long_term import TODO_FOLDER
from iris_domain.config.tools import SkillsConfig
from iris_domain.documents import SourceDocument
from iris_domain.errors import ConfigProblem, nearest
from iris_domain.ports.tools import ToolSource
from iris_runtime.context.companions import Companion
from iris_runtime.context.prompt_set import PromptSet
from iris_runtime.tools.deciding import TimedDecider

if TYPE_CHECKING:
    from iris_runtime.maintenance.workbench import Workbench
    from iris_runtime.memory.shelf import Shelf
    from iris_runtime.todos import Checklists

# The most of a request that a checklist may take, however long a person makes it.
_CHECKLIST_SHARE = 0.2


@dataclass
class LongTerm:
    """Each part is imported only when it is on."""

    tools: list[ToolSource] = field(default_factory=list)
    companions: list[Companion] = field(default_factory=list)
    shelf: "Shelf | None" = None
    checklists: "Checklists | None" = None


def long_term(container: Container, prompts: PromptSet, decider: TimedDecider | None) -> LongTerm:
    config, workspace, parts = container.config(), container.paths().workspace, LongTerm()
    private = partial(StateDocuments, container.documents(), is_on_disk=not is_injected(container.documents))
    if config.memory.enabled:
        from iris_runtime.memory.copy import MarkdownCopy
        from iris_runtime.memory.overview import OverviewInView
        from iris_runtime.memory.shelf import Shelf
        from iris_runtime.memory.tools import memory_tools

        store = container.memory_store()
        copy = MarkdownCopy(store, private(claim_page), absolute(config.memory.root, workspace))
        parts.shelf = Shelf(config.memory, store, copy, container.clock(), container.cleaner(), decider)
        parts.tools += memory_tools(parts.shelf, config.tools.builtin_of("memory"))
        parts.companions.append(OverviewInView(parts.shelf, prompts))
    if config.goal.enabled:
        from iris_runtime.goals import GetGoal, GoalInView, ReportGoal

        parts.tools += [
            GetGoal(container.store()),
            ReportGoal(container.store(), prompts, container.cleaner()),
        ]
        parts.companions.append(GoalInView(prompts))
    if config.todo.enabled:
        from iris_runtime.todos import Checklists, WriteTodos

        most = int(config.compaction.input_budget_tokens * _CHECKLIST_SHARE)
        parts.checklists = Checklists(
            private(claim_file), workspace / TODO_FOLDER, prompts, most, container.cleaner()
        )
        parts.tools.append(WriteTodos(parts.checklists))
        parts.companions.append(parts.checklists)
    return parts


def workbench(container: Container) -> "Workbench":
    from iris._loading.config_editor import YamlEditor
    from iris_runtime.maintenance.workbench import SKILL_NAME, Workbench

    config, workspace, documents = container.config(), container.paths().workspace, container.documents()
    skills = {skill.name: Path(skill.path) for skill in container.files().skills.entries}
    root = absolute((config.skills or SkillsConfig()).root, workspace)

    def read_policy() -> SourceDocument | None:
        name = config.evolution.policy_skill
        return read_skill_body(documents, skills[name]) if name else None

    return Workbench(
        documents=documents,
        skill_path=skills.get(SKILL_NAME, root / SKILL_NAME / "SKILL.md"),
        prompts_root=absolute(config.prompts.root, workspace),
        config_path=source_of(config).path,
        editor=YamlEditor(),
        read_policy=read_policy,
    )


def long_term_problems(container: Container, prompts: PromptSet) -> Iterator[ConfigProblem]:
    config, workspace = container.config(), container.paths().workspace
    source, evolution = source_of(config), config.evolution
    if config.memory.enabled and workspace.is_relative_to(absolute(config.memory.root, workspace).resolve()):
        yield source.keys.problem("memory.root", "is hidden from tools, so it must be a folder of its own")
    if not evolution.enabled:
        return
    known = [name for name, document in prompts.documents.items() if document.kind != "unused_prompt"]
    for index, name in enumerate(evolution.prompt_targets):
        if name not in known:
            message = f"Iris has no prompt named '{name}'"
            yield source.keys.problem(f"evolution.prompt_targets.{index}", message, nearest(name, known))
    skills = [skill.name for skill in container.files().skills.entries]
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
