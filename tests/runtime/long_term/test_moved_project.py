"""A project's folder can be moved, renamed or copied."""

import shutil

import pytest
import yaml

from iris import AgentRunner
from iris.harness import MaintenanceCoordinator
from support.learning import LEARNING, Learner, takes_lessons

SKILL = ".agents/skills/project-experience/SKILL.md"


def opened(folder):
    model = Learner(
        project_skill_update=lambda prompt: takes_lessons(prompt) | {"config": {"system": "New."}}
    )
    return AgentRunner.from_config_path(folder / "agent.yaml", model_client=model)


@pytest.fixture(params=["inside", "outside"])
async def project(request, tmp_path):
    """With two revisions, and one run that is yet to be learned from. Its store is inside it or outside."""
    (folder := tmp_path / "first").mkdir()
    session = {"backend": "sqlite"} | ({"path": str(tmp_path / "db")} if request.param == "outside" else {})
    evolution = {"enabled": True, "config_targets": ["system"]}
    keys = LEARNING | {
        "name": "a",
        "model": "openai/m",
        "system": "Old.",
        "session": session,
        "evolution": evolution,
    }
    (folder / "agent.yaml").write_text(yaml.safe_dump(keys))
    async with opened(folder) as runner:
        await runner.start("Learned.")
        await MaintenanceCoordinator(runner).run_once()
        await runner.start("Pending.", run_id="pending")
    return folder


async def test_a_moved_project_keeps_its_pending_material_and_its_revisions(project):
    async with opened(moved := project.rename(project.with_name("second"))) as runner:
        await runner.start("Later.", run_id="later")
    async with opened(moved := moved.rename(project.with_name("third"))) as runner:
        coordinator = MaintenanceCoordinator(runner)
        assert [report.runs for report in await coordinator.run_once()] == [("pending", "later")] * 2
        revisions = await coordinator.list_revisions()
        assert [one.path for one in revisions] == [str(moved / name) for name in (SKILL, "agent.yaml", SKILL)]
        for revision in reversed(revisions):
            await coordinator.undo_revision(revision.revision_id)
    assert "system: Old." in (moved / "agent.yaml").read_text() and not (moved / SKILL).exists()
    assert not project.exists()


async def test_a_copy_never_changes_its_original_or_learns_from_a_store_that_they_share(project):
    before, has_own_store = (project / SKILL).read_text(), (project / ".iris/session.db").exists()
    async with opened(shutil.copytree(project, project.with_name("copy"))) as runner:
        coordinator = MaintenanceCoordinator(runner)
        revisions = await coordinator.list_revisions()
        for revision in revisions:
            await coordinator.undo_revision(revision.revision_id)
        learned = (await coordinator.run_once())[0].runs
    assert (len(revisions), learned) == ((2, ("pending",)) if has_own_store else (0, ()))
    assert (project / SKILL).read_text() == before and "New." in (project / "agent.yaml").read_text()


async def test_a_copied_workspace_beside_the_same_store_is_another_project(agents):
    agents.declare(**LEARNING)
    await agents.runner(model_client=Learner()).start("The original's.")
    shutil.copytree(agents.workspace, agents.folder / "copy")
    agents.declare(permissions={"workspace": "copy"}, **LEARNING)
    reports = await MaintenanceCoordinator(agents.runner(model_client=Learner())).run_once()
    assert [report.runs for report in reports] == [(), ()]
