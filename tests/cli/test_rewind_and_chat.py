import json

import psutil
import pytest

from iris.testing import call
from support.command_line import iris
from support.rewinding import lay_out, shell
from support.terminal import Terminal

pytestmark = pytest.mark.slow

GO_AHEAD = "[y]es or [n]o:"


@pytest.fixture
def path(agents):
    lay_out(agents.workspace, {"src/prices.py": "RATE = 1\n", "my notes.md": "```\n", ".env": "A=hunter2"})
    return agents.declare(
        tools={"builtin": ["file.read", "exec.command"]},
        model={"api_style": "chat_completions", "prices": {"input": 1000, "output": 1000}},
        permissions={"execute": "allow"},
        session={"backend": "sqlite", "rewind": True},
    )


def last_input(agents):
    return agents.server.requests[-1]["messages"][-1]["content"]


def test_diff_undo_redo_and_sessions_from_a_script(agents, path):
    agents.server.add(shell(r"printf 'RATE = \033[2J\n' > src/prices.py; touch new kept"), "Done.")
    iris("run", path, "Raise the\nrate.", "--run-id", "r", "--session-id", "rates")
    lay_out(agents.workspace, {"kept": "mine"})
    assert "-RATE = 1\n+RATE = \\x1b[2J\n" in iris("diff", path, "r").stdout

    unasked = iris("undo", path, "r")
    assert (
        unasked.returncode == 2 and "remove   new" in unasked.stdout and (agents.workspace / "new").exists()
    )
    undone = iris("undo", path, "r", "--yes")
    assert undone.returncode == 1 and "leave    kept: it has changed since" in undone.stdout
    assert (agents.workspace / "src/prices.py").read_text() == "RATE = 1\n"
    assert json.loads(iris("redo", path, "r", "--yes", "--json").stdout)["restored"] == [
        "new",
        "src/prices.py",
    ]
    assert iris("sessions", path).stdout.endswith("completed\n  Raise the rate.\n")


def test_piped_text_runs_no_command_and_attaches_no_file(agents, path):
    agents.server.add("Hm.")
    iris("chat", path, stdin=b"!touch ran @src/prices.py\n")
    assert last_input(agents) == "!touch ran @src/prices.py" and not (agents.workspace / "ran").exists()


def test_files_commands_undo_models_and_earlier_conversations_in_a_chat(agents, path):
    agents.server.add(
        shell("echo 2 > src/prices.py"), "**Raised**.", call("read_file", file_path="x"), "Other."
    )
    with Terminal("chat", path) as terminal:

        def enter(keys, shown):
            terminal.type(keys)
            terminal.wait_for(shown)

        terminal.wait_for_prompt()
        enter("!echo $((6 * 7)); exit 3\r", "It exited with 3")
        enter("!sleep 60 & echo $! > pid; echo be$()gan; wait\r", "began")
        sleeper = psutil.Process(int((agents.workspace / "pid").read_text()))
        enter("\x03", "The command was stopped.")
        assert not sleeper.is_running() or sleeper.status() == psutil.STATUS_ZOMBIE

        enter("Mend @pri", "src/prices.py")
        enter('\t\rand @"my notes.md", not @.env, @property\r', "Changed src/prices.py · /diff")
        terminal.wait_for("openai/test · $0.0300 · context 0% of")
        sent = agents.server.requests[0]["messages"][-1]["content"]
        assert sent.startswith("Mend @src/prices.py and") and "```\nRATE = 1\n```" in sent
        assert "````\n```\n````" in sent and "exited with 3:]\n```\n42\n```" in sent
        assert "hunter2" not in sent and "Not attached: .env may hold secrets" in terminal.text

        enter("/diff\r", "+2")
        terminal.type("/undo\r")
        terminal.wait_for_prompt(GO_AHEAD)
        enter("y\r", "Restored 1 path")
        assert (agents.workspace / "src/prices.py").read_text() == "RATE = 1\n"
        enter("/undo\r", "nothing more to undo")
        terminal.type("/redo\r")
        terminal.wait_for_prompt(GO_AHEAD)
        enter("no\r", "Nothing was changed.")

        enter("/model nobody/x\r", "there is no provider 'nobody'")
        enter("/model bigger\r/new\rSomething else.\r", "Other.")
        assert agents.server.requests[-1]["model"] == "bigger"
        terminal.wait_for_prompt()
        terminal.type("/resume\r")
        terminal.wait_for_prompt("or Ctrl-C:")
        enter("1\r", "→ 1 call\nRaised.")
        terminal.wait_for("openai/bigger · $0.0300")
        # The history is read at the next redraw.
        enter("~", "> ~")
        terminal.type("\x1b[A")
        terminal.wait_for_prompt("@property")
