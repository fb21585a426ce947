"""What Iris keeps is hidden from git, from other accounts, and from every agent's tools."""

import subprocess

import pytest

from iris.testing import ScriptedModel, call
from support.agents import FILE_TOOLS, tool_results
from support.sandboxes import SANDBOXES, command_keys

PLACES = {
    "usual": {"session": "workspace/.iris/session.db", "memory": {}},
    "elsewhere": {"session": "workspace/data/s.db", "memory": {"path": "data/m.db", "root": "notes"}},
}


@pytest.fixture(params=PLACES)
async def workspace(request, agents):
    """In which an agent has a store, a memory and the checklist of `ada`."""
    place = PLACES[request.param]
    agents.declare(
        session={"backend": "sqlite", "path": place["session"]},
        memory={"enabled": True} | place["memory"],
        todo={"enabled": True},
        tools={"builtin": FILE_TOOLS},
    )
    plan = call("write_todos", todos=[{"text": "planted task", "status": "done"}])
    async with agents.runner(model_client=ScriptedModel(plan, "done")) as runner:
        await runner.memory.add("planted fact")
        await runner.start("go", session_id="ada")
    assert sum(b"planted" in file.read_bytes() for file in agents.workspace.rglob("*.md")) == 2
    return agents.workspace


async def results(agents, calls, session_id):
    runner = agents.runner(model_client=ScriptedModel(calls, "done"))
    return [one.text for one in await tool_results(runner, await runner.start("go", session_id=session_id))]


def test_git_takes_the_prompts_and_no_state(workspace):
    (workspace / ".iris/prompts").mkdir()
    (workspace / ".iris/prompts/todo.j2").write_text("Mine.")
    script = "git init -q && git add -A && git ls-files"
    taken = subprocess.run(script, shell=True, cwd=workspace, check=True, capture_output=True, text=True)
    assert taken.stdout.split() == [".iris/prompts/todo.j2"]


def test_only_the_owner_can_read_it(workspace):
    holding = [file for file in workspace.rglob("*") if file.is_file() and b"planted" in file.read_bytes()]
    assert len(holding) == 4 and [file for file in holding if file.stat().st_mode & 0o077] == []


async def test_a_conversation_sees_its_own_checklist_and_no_other(agents, workspace):
    look = [call("grep_search", pattern="planted"), call("read_file", file_path=".iris/todos/ada.md")]
    assert ["planted task" in text for text in (await results(agents, look, "ada"))[-2:]] == [True, True]
    assert "planted" not in str(await results(agents, look, "bob"))


async def test_another_agents_file_tools_see_none_of_it(agents, workspace):
    agents.declare(name="other", tools={"builtin": FILE_TOOLS})
    files = [
        str(file.relative_to(workspace)) for file in workspace.rglob("*") if file.suffix in (".md", ".db")
    ]
    look = [call("list_files"), call("grep_search", pattern="planted")]
    listed, found, *read = await results(
        agents, look + [call("read_file", file_path=f) for f in files], "ada"
    )
    assert [file for file in files if file in listed] == [] and found == "No matches found."
    assert len(read) == 4 and all("closed to tools" in text for text in read)


@pytest.mark.parametrize("mode", SANDBOXES)
async def test_another_agents_sandbox_sees_none_of_it(agents, workspace, mode):
    agents.declare(
        name="other",
        tools={"builtin": ["exec.command"]},
        permissions={"execute": "allow"},
        command=command_keys(mode),
    )
    (found,) = await results(agents, call("exec_command", command="grep -rl planted .; echo end"), "s")
    assert found.endswith("stdout:\nend")
