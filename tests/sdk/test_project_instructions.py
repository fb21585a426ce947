"""Files that a context section takes as plain text."""

import os

import pytest

from iris import AgentRunner, IrisConfigError
from iris.agents import load_agent_config
from iris.templates import scaffold_template
from iris.testing import ScriptedModel, call
from iris_domain.cleaning import MASK

TEXT = "Use {{ braces }}, {% tags %}, ${HOME} & <angles>."


def declare(agents, context="system: {files: [AGENTS.md]}", **keys):
    (agents.folder / "context.yaml").write_text(context)
    agents.declare(context={"path": "context.yaml"}, **keys)
    return agents.workspace / "AGENTS.md"


async def test_the_text_follows_the_slots_as_it_is_but_masked(agents, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-0123456789abcdefghij")
    (agents.folder / "system.j2").write_text("{{ slots[0].content }}\n")
    context = "system: {template: system.j2, slots: [{name: role, content: Be brief.}], files: [AGENTS.md]}"
    declare(agents, context).write_text(f"{TEXT}\n{key}\n")
    await agents.runner("done").start("go")
    expected = f'Be brief.\n\n<file path="AGENTS.md">\n{TEXT}\n{MASK}\n</file>'
    assert agents.server.requests[0]["instructions"] == expected


async def test_it_is_captured_once_described_and_guarded(agents):
    file = declare(agents, tools={"builtin": ["file.read", "file.write"]}, permissions={"writes": "allow"})
    file.write_text(TEXT)
    model = ScriptedModel(
        call("read_file", file_path="AGENTS.md"), call("write_file", file_path="AGENTS.md", content="x")
    )
    runner = agents.runner(model_client=model)
    file.write_text("Changed.")
    described = runner.describe_configuration()
    assert [(d.original_path, d.text) for d in described.source_documents if d.kind == "context_text"] == [
        (str(file), TEXT)
    ]
    assert (
        agents.runner().describe_configuration().configuration_snapshot_id
        != described.configuration_snapshot_id
    )
    assert (await runner.start("go")).pending_interaction.tool_name == "write_file"


@pytest.mark.parametrize("instructions", [None, TEXT])
async def test_the_coding_template_takes_those_of_the_workspace_that_it_is_given(tmp_path, instructions):
    scaffold_template("coding-agent", tmp_path / "coder")
    (project := tmp_path / "project").mkdir()
    if instructions:
        (project / "CLAUDE.md").write_text(instructions)
        (project / "AGENTS.md").symlink_to("CLAUDE.md")
    model = ScriptedModel("done")
    config = load_agent_config(tmp_path / "coder/agent.yaml")
    moved = config.model_copy(
        update={"permissions": config.permissions.model_copy(update={"workspace": str(project)})}
    )
    async with AgentRunner.from_config(moved, config_path=config.source.path, model_client=model) as runner:
        assert (await runner.start("go")).text == "done"
    system = model.requests[0].system
    assert "careful programmer" in system and system.endswith(
        f"{TEXT}\n</file>" if instructions else "</role>"
    )


@pytest.mark.parametrize(
    ("make", "problem"),
    [
        (lambda file: None, "no such file"),
        (lambda file: file.mkdir(), "is a folder"),
        (os.mkfifo, "is a pipe"),
        (lambda file: file.write_bytes(b"\xff\x00\xfe"), "is not UTF-8"),
        (lambda file: file.symlink_to("../agent.yaml"), "leads out of the workspace"),
        (lambda file: file.symlink_to(".env"), "is a secret file"),
        (lambda file: file.symlink_to(".iris/todo/a.md"), "Iris's state"),
        (lambda file: file.symlink_to(".git/config"), "part of .git"),
    ],
)
def test_a_file_that_cannot_be_used_is_an_error_at_its_key(agents, make, problem):
    make(declare(agents))
    with pytest.raises(IrisConfigError, match=rf"context.yaml:1: system.files.0: .*AGENTS.md.*{problem}"):
        agents.runner()


def test_it_counts_towards_the_sections_limit(agents):
    declare(agents, "system: {files: [AGENTS.md], max_chars: 50}").write_text(TEXT)
    with pytest.raises(IrisConfigError, match=r"system\.max_chars: is 50"):
        agents.runner()
