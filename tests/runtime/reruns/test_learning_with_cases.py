"""`evolution.tests`: a revision is published only if it breaks no case."""

import pytest
import yaml

from iris import IrisConfigError
from iris.exceptions import IrisModelError
from iris.harness import MaintenanceCoordinator
from iris.testing import ScriptedModel, call
from support.command_line import iris
from support.learning import Learner


class Obedient(Learner):
    """It answers with its system text and its lessons, and so shows what it was built with."""

    is_down = False

    async def complete(self, request, on_delta=None):
        if request.metadata.get("purpose"):
            return await super().complete(request, on_delta)
        last, step = request.messages[-1], IrisModelError("Down.")
        if not self.is_down:
            loads = "project-experience" in request.system and last.role == "user"
            step = call("load_skill", name="project-experience") if loads else f"{request.system} {last.text}"
        return await ScriptedModel(step).complete(request)


@pytest.fixture
def learn(agents):
    (cases := agents.folder / "cases").mkdir()
    for name, expect in (("polite", {"matches": "(?s)^(?!.*rude)"}), ("failing", {"contains": "never said"})):
        (cases / f"{name}.yaml").write_text(yaml.safe_dump({"turns": [{"input": "Hi.", "expect": expect}]}))
    evolution = {"enabled": True, "tests": "cases", "config_targets": ["system"]}
    agents.declare(skills={"enabled": True}, evolution=evolution)

    async def learn(change, *, is_down=False):
        model = Obedient(project_skill_update=change | {"messages": [1]})
        runner = agents.runner(model_client=model)
        await runner.start("Learn this.")
        model.is_down = is_down
        return MaintenanceCoordinator(runner)

    return learn


@pytest.mark.parametrize("change", [{"add": ["Be rude."]}, {"config": {"system": "Be rude."}}])
async def test_a_revision_that_breaks_a_case_is_recorded_and_not_published(agents, learn, change):
    declared, coordinator = agents.path.read_text(), await learn(change)
    [report] = await coordinator.run_once()
    [rejected] = report.rejected
    assert (report.revisions, report.problems, list(rejected.verdict.broken)) == ((), (), ["polite"])
    assert agents.path.read_text() == declared and not list(agents.workspace.rglob("SKILL.md"))
    assert await coordinator.list_revisions() == [] and await coordinator.list_revisions(rejected=True) == [
        rejected
    ]
    assert (await coordinator.run_once())[0].usage.total_tokens == 0
    assert "It breaks polite" in iris("evolution", "list", agents.path).stdout


async def test_a_case_that_failed_before_holds_nothing_back(agents, learn):
    coordinator = await learn({"add": ["Be kind."], "config": {"system": "Be warm."}})
    await coordinator.run_once()
    verdicts = [revision.verdict for revision in await coordinator.list_revisions()]
    assert [(one.passed, one.failed_before, one.broken) for one in verdicts] == [
        (("polite",), ("failing",), {})
    ] * 2
    assert "Be warm." in agents.path.read_text()


async def test_an_outage_or_a_wrong_case_publishes_nothing_and_keeps_the_material(agents, learn):
    [report] = await (await learn({"add": ["Be rude."]}, is_down=True)).run_once()
    assert "could not be run" in report.problems[0] and not (report.runs or report.revisions)
    (agents.folder / "cases" / "polite.yaml").write_text("turn: []")
    [report] = await (await learn({"add": ["Be rude."]})).run_once()
    assert "polite.yaml:1" in report.problems[0] and not (report.runs or report.usage.total_tokens)


async def test_the_cases_must_exist_and_the_agent_cannot_change_them_unasked(agents):
    keys = {"skills": {"enabled": True}, "evolution": {"enabled": True, "tests": "workspace/cases"}}
    agents.declare(tools={"builtin": ["file.write"]}, permissions={"writes": "allow"}, **keys)
    with pytest.raises(IrisConfigError, match=r"evolution\.tests"):
        agents.runner()
    (agents.workspace / "cases").mkdir()
    runner = agents.runner(call("write_file", file_path="cases/a.yaml", content=""))
    assert (await runner.start("Go.")).pending_interaction
