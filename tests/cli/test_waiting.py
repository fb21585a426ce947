"""Approvals in `iris run`, and `iris resume`, `cancel` and `delete`."""

import json

import pytest

from iris.testing import call
from support.command_line import iris
from support.terminal import Terminal

pytestmark = pytest.mark.slow

WRITE = call("write_file", file_path="a", content="the new text")


@pytest.fixture
def path(agents):
    return agents.declare(tools={"builtin": ["file.write", "human.ask"]})


def test_on_a_terminal_run_asks_and_what_was_typed_before_the_question_does_not_count(agents, path):
    agents.server.add(WRITE, "Left alone.")
    with Terminal("run", path, "go") as terminal:
        terminal.type("y\r")
        terminal.wait_for_prompt("or say why not:")
        terminal.type("not that file\r")
        assert terminal.exit_status() == 0
        assert "+the new text" in terminal.text and terminal.text.count("Left alone.") == 1
    assert not list(agents.workspace.iterdir()) and "not that file" in str(agents.server.requests[-1])


def test_ctrl_c_at_an_approval_leaves_the_run_waiting_and_resume_shows_the_call_first(agents, path):
    agents.server.add(WRITE, "Written.")
    with Terminal("run", path, "go", "--run-id", "r") as terminal:
        terminal.wait_for_prompt("or say why not:")
        terminal.type("\x03")
        assert terminal.exit_status() == 130 and "iris resume" in terminal.text
    with Terminal("resume", path, "r", "--approve") as terminal:
        terminal.wait_for_prompt("[y/N]")
        assert "+the new text" in terminal.text and not list(agents.workspace.iterdir())
        terminal.type("y\r")
        assert terminal.exit_status() == 0
    assert (agents.workspace / "a").read_text() == "the new text"


def test_on_approval_reject_goes_on(agents, path):
    agents.server.add(WRITE, "I could not.")
    done = iris("run", path, "go", "--on-approval", "reject")
    assert (done.returncode, done.stdout) == (0, "I could not.\n") and not list(agents.workspace.iterdir())


def test_without_a_store_the_setting_that_would_allow_resuming_is_named(agents):
    agents.server.add(WRITE)
    done = iris("run", agents.declare(tools={"builtin": ["file.write"]}, session={}), "go")
    assert (
        done.returncode == 3 and "session.backend: sqlite" in done.stderr and "iris resume" not in done.stderr
    )


async def test_resume_answers_and_rejects(agents, path):
    waiting = await agents.runner(call("ask_question", question="Which?"), WRITE, "Fine.").start(
        "go", run_id="r"
    )
    first = ["--interaction", waiting.pending_interaction.interaction_id]
    assert iris("resume", path, "r", *first, "--approve", "--reject").returncode == 2
    answered = iris("resume", path, "r", *first, "--answer", "蓝色", "--json")
    second = json.loads(answered.stdout)["pending_interaction"]["interaction_id"]
    assert answered.returncode == 3 and agents.server.requests[-1]["input"][-1]["output"] == "蓝色"
    assert iris("resume", path, "r", *first, "--reject").returncode == 4
    assert (
        iris("resume", path, "r", "--interaction", second, "--reject", "--reason", "No.").stdout == "Fine.\n"
    )
    assert iris("cancel", path, "r").returncode == 4


async def test_delete_asks_first_and_names_what_remains(agents, path):
    runner = agents.runner("done")
    await runner.start("go", session_id="s", run_id="r")
    fork = await runner.fork("r")
    assert iris("delete", path, "s").returncode == 2
    with Terminal("delete", path, "s") as terminal:
        terminal.wait_for("for good?")
        terminal.type("\r")
        assert terminal.exit_status() == 1 and await runner.get_messages("s")
    done = iris("delete", path, "s", "--yes")
    assert done.returncode == 0 and fork in done.stdout and not await runner.get_messages("s")


def test_a_choice_may_be_typed_in_full_width(agents):
    tools = {"builtin": ["human.ask", "file.write"]}
    asking = call("ask_question", question="Which?", options=["red", "blue"])
    agents.server.add(asking, call("write_file", file_path="a.txt", content="x"), "done")
    with Terminal("run", agents.declare(tools=tools), "go") as terminal:
        terminal.wait_for("Your answer:")
        terminal.type("２\r")
        terminal.wait_for("say why not:")
        terminal.type("ｙ\r")
        terminal.wait_for("done")
    assert agents.server.requests[1]["input"][-1]["output"] == "blue"
    assert (agents.workspace / "a.txt").exists()


def test_resume_takes_edited_arguments_and_an_external_tools_output(agents):
    (agents.folder / "parcels.py").write_text(
        "from iris import tool\n@tool(external=True)\ndef locate(): ...\n"
    )
    path = agents.declare(tools={"builtin": ["file.write"], "python": {"functions": ["parcels:locate"]}})
    agents.server.add([WRITE, call("locate")], "Done.")
    waiting = json.loads(iris("run", path, "go", "--run-id", "r", "--json").stdout)
    write, locate = (["--interaction", one["interaction_id"]] for one in waiting["pending_interactions"])
    iris("resume", path, "r", *locate, "--output", "In Oslo.")
    assert "JSON" in iris("resume", path, "r", *write, "--arguments", "{").stderr
    done = iris("resume", path, "r", *write, "--arguments", '{"file_path": "a", "content": "我的"}')
    assert (done.stdout, (agents.workspace / "a").read_text()) == ("Done.\n", "我的")
    explained = iris("explain", path, "r").stdout
    assert all(text in explained for text in ("the new text", "我的", "In Oslo."))
