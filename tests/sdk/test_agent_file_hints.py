"""What `check` and a run say of an agent's file that most likely isn't what its writer meant."""

import pytest

from iris import IrisConfigError
from iris.testing import ScriptedModel, call
from support.command_line import iris

HEAD = "name: an agent # of mine\nmodel: openai/m\n"


def warnings_of(agents, text):
    agents.path.write_text(HEAD + text, "utf-8")
    return agents.runner().describe_configuration().warnings


@pytest.mark.parametrize(
    ("system", "warns"),
    [
        ("Write in the #orders channel.", True),
        ("请写在 #订单 频道", True),
        ("Count the # of items.", True),
        ("Be brief. #1 rule: no names.", True),
        ("Write in\n  the #orders channel.", True),
        ("Be brief. # Or it rambles.", False),
        ("Be brief  # or it rambles", False),
        ("'Write in the #orders channel.' #quoted", False),
        ("|\n  Write in the #orders channel.", False),
        ("Write C#.", False),
    ],
)
def test_a_hash_that_cuts_the_system_text_is_warned_of(agents, system, warns):
    found = warnings_of(agents, f"system: {system}\n")
    assert [w.startswith(f"{agents.path}:3: system: ends at ' #'") for w in found] == [True] * warns


async def test_so_it_is_in_each_file_that_the_model_reads_and_a_run_says_so_too(agents, caplog):
    files = {
        "base.yaml": HEAD + "system: Use #orders\n",
        "kid.yaml": HEAD + "context: {path: context.yaml}\n",
        "context.yaml": "system:\n  slots:\n  - name: a\n    content:\n    - Close #12 first\n",
        "team.yaml": "default: kid\nagents:\n  kid:\n    path: kid.yaml #a\n    description: Reads #news\n",
    }
    for name, text in files.items():
        (agents.folder / name).write_text(text)
    agents.path.write_text("extends: base.yaml\ntools: {subagent: team.yaml}\n")
    await agents.runner(model_client=ScriptedModel("done")).start("go")
    places = [message.split(": ")[0].rpartition("/")[2] for message in caplog.messages]
    assert places == ["base.yaml:3", "team.yaml:5", "context.yaml:5"]


async def test_a_missing_workspace_is_noted_and_made_by_the_first_run(agents):
    agents.declare(tools={"builtin": ["file.write"]}, permissions={"workspace": "a/b", "writes": "allow"})
    checked = iris("check", agents.path)
    assert checked.returncode == 0 and "The first run makes it" in checked.stderr
    wrong = iris("run", agents.path, "go", "--workspace", agents.folder / "a")
    assert wrong.returncode == 2 and not (agents.folder / "a").exists()
    runner = agents.runner(model_client=ScriptedModel(call("write_file", file_path="f", content="x"), "done"))
    await runner.start("go")
    assert (agents.folder / "a/b/f").read_text() == "x" and not runner.describe_configuration().warnings


@pytest.mark.parametrize("workspace", ["agent.yaml", "agent.yaml/under"])
def test_a_file_in_the_way_of_the_workspace_is_an_error(agents, workspace):
    agents.declare(tools={"builtin": ["file.read"]}, permissions={"workspace": workspace})
    with pytest.raises(IrisConfigError, match=r"permissions\.workspace: .*agent\.yaml is not a folder"):
        agents.runner()


@pytest.mark.parametrize(
    ("text", "suggestion", "listed"),
    [
        ("execution: {}", None, "command"),
        ("speech: {endpoint: x}", None, "language"),
        ("nmae: x", "name", None),
        ("system_prompt: x", "system", None),
        ("command: {timeout: 1}", "timeout_seconds", None),
        ("workspace: x", "permissions.workspace", None),
        ("tools: {permissions: {}}", "permissions", None),
    ],
)
def test_an_unknown_key_gets_a_near_neighbour_or_the_valid_keys(agents, text, suggestion, listed):
    with pytest.raises(IrisConfigError) as caught:
        warnings_of(agents, f"system: Help.\n{text}\n")
    (problem,) = caught.value.problems
    assert problem.suggestion == suggestion
    assert not listed or listed in problem.message.partition("The keys here are: ")[2]
