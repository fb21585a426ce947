"""The promise, with real processes and real signals."""

import re
import shlex
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from iris.testing import call
from support.agents import never, tool_results, until
from support.command_line import IRIS, environment, iris

pytestmark = pytest.mark.slow

TOOLS = """
import time
from iris import tool
from iris.tools import ToolContext

def act(name: str, context: ToolContext):
    with (context.workspace / "effects").open("a") as effects:
        effects.write(name + "\\n")
    while name == "slow" and not (context.workspace / "release").exists():
        time.sleep(0.01)

@tool(approval=True)
def pay(context: ToolContext):
    act("pay", context)
"""


@pytest.fixture
def effects(agents, backend):
    (agents.folder / "effect_tools.py").write_text(TOOLS)
    agents.declare(tools={"python": {"functions": ["effect_tools:act", "effect_tools:pay"]}})
    path = agents.workspace / "effects"
    path.touch()
    return lambda: path.read_text().split()


@contextmanager
def running(agents):
    command = [*IRIS, "run", agents.path, "go", "--run-id", "r", "--session-id", "s"]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, env=environment()
    ) as process:
        try:
            yield process
        finally:
            process.kill()


async def test_a_kill_between_an_effect_and_its_result_is_noticed_at_once_and_never_repeated(agents, effects):
    agents.server.add(call("act", name="slow"))
    with running(agents) as process:
        await until(effects)
        assert iris("recover", agents.path, "r").returncode == 4
        process.kill()
        # Nobody has waited for it yet, so it is a zombie.
        done = iris("recover", agents.path, "r")
    assert (done.returncode, effects()) == (1, ["slow"]) and "outcome_unknown: " in done.stderr


async def test_eight_processes_that_approve_at_once_run_the_tool_once(agents, effects):
    agents.server.add(call("pay"), "done")
    pending = (await agents.runner().start("go", run_id="r")).pending_interaction
    script = (
        "import sys, iris.harness, iris_cli.app, iris_cli.driving, iris_direct, iris_sqlite\n"
        "print(flush=True); sys.stdin.read(); iris_cli.main()"
    )
    command = [
        sys.executable,
        "-c",
        script,
        "resume",
        agents.path,
        "r",
        "--approve",
        "--interaction",
        pending.interaction_id,
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    approvers = [subprocess.Popen(command, env=environment(), **pipes) for _ in range(8)]
    for approver in approvers:
        approver.stdout.readline()
    for approver in approvers:
        approver.stdin.close()
    outcomes = {(approver.stdout.read(), approver.wait()) for approver in approvers}
    assert {(b"done\n", 0)} <= outcomes <= {(b"done\n", 0), (b"", 4)}
    assert (effects(), len(agents.server.requests)) == (["pay"], 2)


@pytest.mark.parametrize("during", ["call", "request"])
async def test_a_process_that_is_frozen_displaced_and_woken_writes_nothing_and_starts_nothing(
    agents, effects, during
):
    frozen = []

    async def reply_to_the_frozen(request):
        await until(lambda: frozen)
        return call("act", name="by the woken")

    agents.server.add(
        [call("act", name="slow"), call("act", name="next")] if during == "call" else reply_to_the_frozen
    )
    with running(agents) as process:
        await until(effects if during == "call" else lambda: agents.server.requests)
        process.send_signal(signal.SIGSTOP)
        frozen.append(process)
        (agents.workspace / "release").touch()
        other = agents.runner("done")
        result = await other.recover("r", on_unknown="report", force=True)
        before = await other.list_events("r"), effects(), len(agents.server.requests)
        process.send_signal(signal.SIGCONT)
        assert "taken over" in process.stderr.read() and process.wait() == 4
    assert (await other.list_events("r"), effects(), len(agents.server.requests)) == before
    assert result.text == "done" and effects() == (["slow", "next"] if during == "call" else [])
    assert len(await tool_results(other, result)) == len(effects())


@pytest.mark.parametrize("reply", [never, call("act", name="slow")], ids=["request", "call"])
async def test_iris_cancel_ends_a_run_in_another_process(agents, effects, reply):
    agents.server.add(reply)
    with running(agents) as process:
        await until(effects if reply is not never else lambda: agents.server.requests)
        assert iris("cancel", agents.path, "r", "--reason", "Enough").returncode == 0
        assert "Enough" in process.stderr.read() and process.wait() == 1


def test_the_printed_command_resumes_with_the_same_flags(agents, tmp_path):
    (tmp_path / "other place").mkdir()
    agents.server.add(call("write_file", file_path="a", content="x"), "Written.")
    waiting = iris(
        "run",
        agents.declare(tools={"builtin": ["file.write"]}),
        "go",
        "--run-id",
        "r",
        "--workspace",
        tmp_path / "other place",
    )
    unnamed = iris("resume", agents.path, "r", "--approve")
    assert (waiting.returncode, unnamed.returncode) == (3, 2) and "--interaction" in unnamed.stderr
    done = iris(
        *shlex.split(re.search(r"^  iris (resume .*)", waiting.stderr, re.MULTILINE)[1]), LOGNAME="alice"
    )
    assert (done.returncode, done.stdout) == (0, "Written.\n") and (tmp_path / "other place/a").exists()
    assert "write_file, by alice" in iris("explain", agents.path, "r").stdout


def test_a_short_soak_of_real_kills(backend):
    soak = Path(__file__).parents[1] / "benchmarks" / "kill_soak.py"
    variables = environment(SOAK_POSTGRES_URL=backend.url or "")
    output = subprocess.check_output([sys.executable, soak, "--kills", "30"], text=True, env=variables)
    figures = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", output)}
    assert (figures["lost"], figures["repeated"]) == (0, 0) and figures["effects"] > 0
    assert figures["recoveries"] > 0 or not backend.url
    for state in ("retry", "edited_approval", "external_answer", "undo", "deletion"):
        assert figures[f"in_{state}"] > 0, output
    assert figures["undos"] > 0 and figures["deletions"] > 0


@pytest.mark.parametrize("name", ["run", "chat"])
async def test_sigterm_cancels_the_run_and_leaves_no_command_behind(agents, name):
    agents.declare(tools={"builtin": ["exec.command"]}, permissions={"execute": "allow"})
    agents.server.add(call("exec_command", command="echo $$ > p; mv p pid; exec sleep 600"))
    command = [*IRIS, name, agents.path, *["go"] * (name == "run")]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment()
    ) as process:
        process.stdin.write(b"go\n")
        process.stdin.flush()
        await until((agents.workspace / "pid").exists)
        process.terminate()
        assert process.wait() == 130
    assert not psutil.pid_exists(int((agents.workspace / "pid").read_text()))
    assert (await agents.runner().list_runs())[0].stop_reason == "cancelled"
