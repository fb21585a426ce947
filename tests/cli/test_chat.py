import asyncio
import re
import sqlite3
import threading
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from iris import tool
from iris.store import SQLiteStore
from iris.testing import HttpReply, call
from iris_cli.chat.markdown import MarkdownStream
from support.agents import FILE_TOOLS, never, until
from support.command_line import iris
from support.crashes import Killed, MortalStore
from support.terminal import Terminal

pytestmark = pytest.mark.slow

APPROVE = "or say why not:"


@pytest.fixture
def path(agents):
    return agents.declare(
        tools={"builtin": [*FILE_TOOLS, "human.ask"]}, model={"api_style": "chat_completions"}
    )


def last_input(agents):
    return agents.server.requests[-1]["messages"][-1]["content"]


def test_a_conversation_with_markdown_tool_lines_history_and_commands(agents, path):
    agents.server.add(
        call("list_files"), "A **bold** claim about <b>你好</b>.\n\n```python\nx = 1\n```", "Again.", "Fresh."
    )
    with Terminal("chat", path) as terminal:
        terminal.wait_for_prompt()
        terminal.type("first\x1b\rsecond line\r")
        terminal.wait_for("x = 1")
        terminal.wait_for_prompt()
        assert (
            "→ list_files {}\nA bold claim about <b>你好</b>." in terminal.text
            and terminal.style_of("bold").bold
        )
        terminal.type("\x1b[A")
        terminal.wait_for_prompt("second line")
        terminal.type("\r")
        terminal.wait_for("Again.")
        terminal.wait_for_prompt()
        assert last_input(agents) == "first\nsecond line"
        terminal.type("/usage\r/hlep\r/help\r/new\r/etc/hosts is what?\r")
        for text in ("2 runs: 30 tokens in", "no command /hlep", "Alt-Enter", "Fresh."):
            terminal.wait_for(text)
        assert len(agents.server.requests[-1]["messages"]) == 2
        terminal.type("/exit\r")
        assert terminal.exit_status() == 0


def test_text_is_shown_as_it_arrives_and_ctrl_c_cancels_the_run_and_keeps_the_conversation(agents, path):
    words = [
        {"choices": [{"index": 0, "delta": {"content": text}}]}
        for text in ("A whole paragraph.\n\n", "Half of *a* sen")
    ]
    agents.server.add(HttpReply(events=words, ending="stall"), "Still here.")
    with Terminal("chat", path) as terminal:
        terminal.wait_for_prompt()
        terminal.type("first\r")
        terminal.wait_for("Half of a sen")
        terminal.type("/follow-up never sent\r")
        terminal.wait_for("> /follow-up")
        terminal.type("\x03")
        terminal.wait_for("The run was cancelled.")
        terminal.wait_for("Not sent: never sent")
        terminal.type("second\r")
        terminal.wait_for("Still here.")
        terminal.type("\x04")
        assert terminal.exit_status() == 0 and terminal.text.count("A whole paragraph.") == 1
    first, stopped, second = (message["content"] for message in agents.server.requests[-1]["messages"][1:])
    assert (first, second) == ("first", "second") and "Half of *a* sen\n[The text above is partial" in stopped


def held(reply):
    release = threading.Event()

    async def step(request):
        await until(release.is_set)
        return reply

    return step, release


def test_typing_during_a_run_steers_it(agents, path):
    step, release = held(call("list_files"))
    agents.server.add(step, "Steered.")
    with Terminal("chat", path) as terminal:
        terminal.wait_for_prompt()
        terminal.type("go\r")
        asyncio.run(until(lambda: agents.server.requests))
        terminal.type("go left\r/usage\r")
        terminal.wait_for("1 run:")
        release.set()
        terminal.wait_for("Steered.")
    assert (last_input(agents), len(agents.server.requests)) == ("go left", 2)


def test_approvals_show_the_diff_and_a_half_typed_line_is_no_answer(agents, path):
    step, release = held([call("write_file", file_path=name, content=f"new {name}\n") for name in "ab"])
    agents.server.add(step, call("ask_question", question="Which one?", options=["red", "blue"]), "Done.")
    with Terminal("chat", path) as terminal:
        terminal.wait_for_prompt()
        terminal.type("go\ry")
        terminal.wait_for("> y")
        release.set()
        terminal.wait_for("+new a")
        terminal.wait_for_prompt(APPROVE)
        terminal.type("\rwrong file\r")
        terminal.wait_for("+new b")
        terminal.wait_for_prompt(APPROVE)
        terminal.type("y\r")
        terminal.wait_for("2. blue")
        terminal.wait_for_prompt("Your answer:")
        terminal.type("2\r")
        terminal.wait_for("Done.")
        terminal.wait_for_prompt("> y")
        assert terminal.style_of("+new a").fg == "green"
    assert [file.name for file in agents.workspace.iterdir()] == ["b"]
    assert last_input(agents) == "blue" and "wrong file" in str(agents.server.requests[-1])


def test_escape_sequences_in_model_or_tool_text_never_reach_the_terminal(agents, path):
    hostile = "\x1b]52;c;aGk=\x07 \x1b[5m \x9b5m &#27;[5m &#x202e; \u202e [link](http://127.0.0.1/)"
    calls = [call("read_file", file_path=hostile), call("write_file", file_path="a", content=hostile)]
    agents.server.add(
        [hostile, *calls], call("ask_question", question=hostile, options=[hostile]), f"`{hostile}` The end."
    )
    with Terminal("chat", path) as terminal:
        terminal.wait_for_prompt()
        terminal.type("go\r")
        terminal.wait_for_prompt(APPROVE)
        terminal.type("n\r")
        terminal.wait_for_prompt("Your answer:")
        terminal.type("1\r")
        terminal.wait_for("The end.")
    assert (
        not re.search("\x1b\\]|\x1b\\[5m|\x9b|\u202e|\x07", terminal.raw.decode())
        and "\\x1b]52" in terminal.text
    )


def test_a_waiting_run_is_left_at_exit_and_picked_up_next_time(agents, path):
    agents.server.add(call("write_file", file_path="a", content="x"), "Written.")
    with Terminal("chat", path) as terminal:
        terminal.wait_for_prompt()
        terminal.type("go\r")
        terminal.wait_for_prompt(APPROVE)
        terminal.type("\x04")
        assert terminal.exit_status() == 0 and "iris resume" in terminal.text
    with Terminal("chat", path) as terminal:
        terminal.wait_for_prompt(APPROVE)
        terminal.type("yes\r")
        terminal.wait_for("Written.")
    assert (agents.workspace / "a").exists()


@pytest.mark.parametrize(("choice", "outcome"), [("c", "Picked up."), ("d", "The run was cancelled")])
async def test_it_offers_to_pick_up_where_a_crash_left_off(agents, path, choice, outcome):
    store = SQLiteStore(agents.database)
    agents.declare()
    runner = agents.runner(
        call("edit_file"),
        "Picked up.",
        tools=[tool(name="edit_file")(lambda: None)],
        store=MortalStore(store, 2),
    )
    with pytest.raises(Killed):
        await runner.start("Send the mail.", session_id="cli")
    agents.declare(tools={"builtin": FILE_TOOLS})
    # The holder is this very process, which lives on, so its lease is made to end.
    await store.aclose()
    with closing(sqlite3.connect(agents.database)) as database, database:
        database.execute("UPDATE sessions SET lease_ends = 0")
    assert iris("chat", path, stdin=b"What is new?\n").returncode == 4
    with Terminal("chat", path) as terminal:
        terminal.wait_for_prompt("[d]iscard it:")
        assert "Send the mail." in terminal.text and "during edit_file, which may or may not" in terminal.text
        terminal.type(f"{choice}\r")
        terminal.wait_for(outcome)


def test_piped_input_is_taken_line_by_line(agents, path):
    agents.server.add(
        "**One**.",
        call("write_file", file_path="a", content="x"),
        "Two.",
        call("write_file", file_path="b", content=""),
    )
    done = iris("chat", path, stdin="\ufeff你好\r\n\r\nwrite\r\ny\r\n/usage\r\nwrite again".encode())
    assert (done.returncode, done.stdout) == (3, "**One**.\nTwo.\n")
    assert agents.server.requests[0]["messages"][-1]["content"] == "你好"
    assert "2 runs" in done.stderr and "iris resume" in done.stderr and "\x1b" not in done.stderr
    assert [file.name for file in agents.workspace.iterdir()] == ["a"]


BLOCKS = [
    "# Title\n",
    "Some text\non two lines.\n",
    "```\na\n\nb\n```\n",
    "- one\n\n- two\n",
    "| a |\n| - |\n| b |\n",
]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(BLOCKS), max_size=5, unique=True), st.integers(1, 9))
def test_streamed_markdown_is_cut_only_between_blocks(blocks, size):
    stream, text = MarkdownStream(), "\n".join(blocks)
    pieces = [stream.add(text[start : start + size]) for start in range(0, len(text), size)]
    pieces = [piece for piece in [*pieces, stream.finish()] if piece]
    assert "\n".join(pieces) == text
    assert all(any(block.rstrip("\n") in piece for piece in pieces) for block in blocks)


async def test_a_run_that_another_process_is_working_on_is_left_alone(agents, path):
    elsewhere = asyncio.create_task(agents.runner(never).start("go", session_id="cli", run_id="r"))
    await until(lambda: agents.server.requests)
    with Terminal("chat", path) as terminal:
        terminal.wait_for("Another process is at work")
        terminal.wait_for_prompt()
        terminal.type("\x03")
        terminal.wait_for("Ctrl-D or /exit")
    assert await agents.runner().is_held("r")
    elsewhere.cancel()


def test_on_approval_reject_keeps_piped_lines_for_the_agent(agents, path):
    agents.server.add(call("write_file", file_path="a", content="x"), "One.", "Two.")
    done = iris("chat", path, "--on-approval", "reject", stdin=b"write\ny\n")
    assert (done.returncode, done.stdout, last_input(agents)) == (0, "One.\nTwo.\n", "y")
    assert not list(agents.workspace.iterdir())


def test_litellm_is_imported_while_the_first_prompt_waits(agents, tmp_path, monkeypatch):
    (tmp_path / "litellm.py").write_text(
        f"import pathlib, time\npathlib.Path({str(tmp_path / 'importing')!r}).touch()\ntime.sleep(600)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with Terminal("chat", agents.declare(model={"transport": "litellm"})) as terminal:
        terminal.wait_for_prompt()
        asyncio.run(until((tmp_path / "importing").exists))
        terminal.type("/usage\r")
        terminal.wait_for("0 tokens in")
