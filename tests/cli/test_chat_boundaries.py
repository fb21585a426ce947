"""A chat goes on with its own conversation, and an `a` ends with it."""

import asyncio
import json
import shutil

import pytest

from iris.harness import Approve
from iris.testing import call
from support.agents import answer
from support.command_line import iris
from support.terminal import Terminal

pytestmark = pytest.mark.slow


@pytest.fixture
def chat(agents):
    agents.declare(tools={"builtin": ["file.write"]})

    def chat(typed, *flags, path=agents.path):
        return iris("chat", path, *flags, stdin=typed.encode()).stderr

    return chat


def shown(agents):
    return json.dumps(agents.server.requests[-1])


def write(name):
    return call("write_file", file_path=name, content="x")


def written(agents):
    return sorted(path.name for path in agents.workspace.iterdir())


@pytest.mark.parametrize("other", ["agent", "workspace", "namespace"])
def test_a_chat_is_of_one_agent_workspace_and_namespace(agents, chat, other):
    agents.server.add(*["ok"] * 4)
    renamed = shutil.copy(agents.path, agents.folder / "b.yaml")
    renamed.write_text(renamed.read_text().replace("name: tester", "name: b"))
    flags = {"workspace": ["--workspace", agents.folder], "namespace": ["--memory-namespace", "bob"]}.get(
        other, []
    )
    path = renamed if other == "agent" else agents.path

    chat("my salary\n")
    chat("their secret\n", *flags, path=path)
    assert "salary" not in shown(agents)
    chat("again\n")
    assert "salary" in shown(agents) and "secret" not in shown(agents)
    chat("again\n", *flags, path=path)
    assert "secret" in shown(agents) and "salary" not in shown(agents)


def test_the_latest_chat_is_the_new_one_or_the_named_one_and_never_a_plain_run(agents, chat):
    agents.server.add(*["ok"] * 6)
    chat("old words\n/new\n")
    chat("fresh words\n")
    assert "old words" not in shown(agents)
    iris("run", agents.path, "plain words")
    chat("again\n")
    assert "fresh words" in shown(agents)
    chat("back\n", "--session-id", "cli")
    chat("again\n")
    assert "old words" in shown(agents)


async def test_two_agents_that_open_their_first_chats_together_get_one_each(agents, backend):
    runners = []
    for name in "abc":
        agents.declare(name=name)
        runners.append(agents.runner())
    opened = await asyncio.gather(*(runner.open_chat() for runner in runners))
    assert len(set(opened)) == 3 and "cli" in opened
    assert [await runner.open_chat() for runner in runners] == opened


async def test_a_chat_from_before_the_upgrade_goes_on_without_its_grants_unless_it_is_mixed(agents, chat):
    runner = agents.runner(write("one"), "ok", "ok", "ok", write("two"), "ok")
    await answer(runner, await runner.start("old words", session_id="chat-1"), Approve(always=True))
    agents.declare(name="b")
    await agents.runner().start("their secret", session_id="cli")
    await runner.start("mixed words", session_id="cli")

    agents.declare(tools={"builtin": ["file.write"]})
    chat("write\n", "--on-approval", "reject")
    assert "old words" in shown(agents)
    assert written(agents) == ["one"]


def test_always_lasts_until_the_chat_ends_and_each_use_is_on_record(agents, chat):
    agents.server.add(write("1"), write("2"), "ok", write("3"), "ok", write("4"), "ok", write("5"), "ok")
    said = chat("write\na\nmore\n/permissions\n")
    assert "1. write_file (until this chat ends)" in said and said.count("Approve?") == 1
    chat("write\n", "--on-approval", "reject")
    iris("run", agents.path, "write", "--session-id", "cli", "--on-approval", "reject")

    assert written(agents) == ["1", "2", "3"]
    second = json.loads(iris("runs", agents.path, "--json").stdout)[-2]["run_id"]
    assert "(always)" in iris("explain", agents.path, second).stdout


@pytest.mark.parametrize("typed", ["/permissions withdraw 1", "/permissions withdraw all", "/new"])
def test_a_grant_can_be_ended_sooner(agents, chat, typed):
    agents.server.add(write("1"), "ok", write("2"), "ok")
    said = chat(f"write\na\n/permissions withdraw 2\n{typed}\n/permissions\nmore\nn\n")
    assert "withdraw NUMBER" in said and "Nothing is always approved." in said
    assert written(agents) == ["1"]


def test_always_never_covers_a_call_that_needs_its_own_approval(agents, chat):
    agents.server.add(write("1"), write(".git/config"), "ok")
    assert "inside .git" in chat("write\na\nn\n")
    assert written(agents) == ["1"]


async def test_a_grant_that_a_program_stored_is_listed_and_withdrawn(agents, chat):
    runner = agents.runner(write("1"), "ok")
    await answer(runner, await runner.start("write", session_id="s"), Approve(always=True))
    assert "1. write_file (stored with this conversation)" in chat(
        "/permissions\n/permissions withdraw 1\n", "--session-id", "s"
    )
    assert await runner.list_grants("s") == []


@pytest.mark.parametrize("command", [["run", "write"], ["chat"]])
async def test_always_on_a_terminal_covers_that_process_only(agents, chat, command):
    agents.server.add(write("1"), write("2"), "All written.")
    with Terminal(command[0], agents.path, *command[1:], "--session-id", "s") as terminal:
        if command == ["chat"]:
            terminal.wait_for_prompt()
            terminal.type("write\r")
        terminal.wait_for("or say why not:")
        terminal.type("a\r")
        terminal.wait_for("All written.")
    assert written(agents) == ["1", "2"]
    assert await agents.runner().list_grants("s") == []
