"""Commands, as the command line shows them."""

import subprocess

import psutil
import pytest

from iris.harness import CommandOutput
from iris.testing import call
from iris_cli.views.command_output import OutputLines, OutputTail
from support.agents import until
from support.command_line import IRIS, environment
from support.sandboxes import MODES, command_keys


def piece(text, **more):
    return CommandOutput(call_id="c", tool_name="exec_command", stream="stdout", text=text, **more)


@pytest.mark.parametrize("mode", MODES)
async def test_a_run_shows_output_as_it_comes_and_its_commands_die_with_it(agents, mode):
    tools = {"builtin": ["exec.command", "exec.background"]}
    path = agents.declare(tools=tools, permissions={"execute": "allow"}, command=command_keys(mode))
    # A length that no other process is likely to have, by which this one is found from outside.
    nap = ["sleep", f"100.{agents.server.url.rpartition(':')[2].partition('/')[0]}"]

    def is_napping():
        return any(process.info["cmdline"] == nap for process in psutil.process_iter(["cmdline"]))

    agents.server.add(
        call("start_command", command=" ".join(nap), wait_seconds=0),
        call("exec_command", command="echo begun; sleep 100"),
    )
    with subprocess.Popen([*IRIS, "run", path, "go"], stderr=subprocess.PIPE, env=environment()) as host:
        assert "  │ begun\n".encode() in host.stderr
        await until(is_napping)
        host.kill()
    await until(lambda: not is_napping())


def test_a_terminal_obeys_nothing_that_a_command_prints():
    lines = OutputLines()
    assert lines.add(piece("\x1b[3")) == []
    shown = lines.add(piece("1mred\x1b[0m\r\n10%\r99%\n\x1b]0;title\x07\nha"))
    assert shown == ["  │ red", "  │ 99%", "  │ \\x1b]0;title\\x07"]
    assert lines.add(piece("lf\n", skipped_chars=5)) == ["  │ ha", "  │ [5 characters left out]", "  │ lf"]


def test_a_chat_shows_the_last_lines_and_the_unfinished_one(capsys):
    tail = OutputTail()
    tail.show(piece("".join(f"{number}\n" for number in range(100)) + "still working"))
    assert tail.arriving(9, 3) == "  │ 98\n  │ 99\n  │ still\n"
    tail.finish()
    assert capsys.readouterr().err.startswith("  │ [earlier lines left out]\n  │ 90\n")
