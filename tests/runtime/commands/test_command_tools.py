import asyncio
import re
import subprocess
import sys
import textwrap

import psutil
import pytest

from iris import AgentRunner, IrisConfigError
from iris.harness import Approve, Reject
from iris.ports import CommandEnvInfo
from iris.testing import ScriptedModel, call
from support.agents import answer, tool_results, until
from support.command_line import environment

EXEC = {"builtin": ["exec.command", "exec.python"]}


def sh(command, **more):
    return call("exec_command", command=command, **more)


def is_alive(pid_file):
    pid = int(pid_file.read_text())
    return psutil.pid_exists(pid) and psutil.Process(pid).status() != "zombie"


@pytest.fixture
def run(agents):
    async def results(*calls, **keys):
        agents.declare(tools=EXEC, **{"permissions": {"execute": "allow"}} | keys)
        runner = agents.runner(list(calls), "done")
        return await tool_results(runner, await runner.start("go"))

    return results


@pytest.mark.usefixtures("either_protocol")
async def test_a_result_has_the_status_the_code_the_output_and_the_duration(run):
    good, bad = await run(sh("echo 你好"), sh("echo out; echo err >&2; exit 3"))
    assert good.text.startswith("status: exited\nexit_code: 0\nduration_seconds: ") and not good.is_error
    assert good.text.endswith("\nstdout:\n你好")
    assert "exit_code: 3" in bad.text and bad.text.endswith("stdout:\nout\nstderr:\nerr") and bad.is_error


async def test_python_code_is_not_read_by_the_shell_and_has_no_input(run, agents):
    (agents.workspace / "sub").mkdir()
    (agents.workspace / "sub/mine.py").write_text("X = 7")
    code = "import sys, mine\nprint(mine.X, '$HOME `id` 中', repr(sys.stdin.read()))\n" + "#" * 200_000
    big = {"input_budget_tokens": 200_000}
    (result,) = await run(call("run_python", code=code, cwd="sub"), compaction=big)
    assert result.text.endswith("stdout:\n7 $HOME `id` 中 ''")


@pytest.mark.parametrize(("configured", "asked"), [(0.5, 600), (600, 0.5)])
async def test_the_shortest_time_limit_kills_the_tree_and_invents_no_code(run, agents, configured, asked):
    script = "sleep 600 & echo $! > pid; echo begun; wait"
    (result,) = await run(sh(script, timeout_seconds=asked), command={"timeout_seconds": configured})
    assert result.text.startswith("status: timed_out\nexit_code: none") and result.text.endswith("begun")
    assert result.is_error and not is_alive(agents.workspace / "pid")


async def test_a_cancel_from_elsewhere_kills_it_and_keeps_its_output(agents):
    agents.declare(tools=EXEC, permissions={"execute": "allow"})
    runner = agents.runner([sh("sleep 600 & echo begun; echo $! > p; mv p pid; wait"), sh("touch late")])
    running = asyncio.create_task(runner.start("go", run_id="r"))
    await until((agents.workspace / "pid").exists)
    await agents.runner().cancel("r")
    assert (await running).run.stop_reason == "cancelled" and not is_alive(agents.workspace / "pid")
    killed, never_run = await tool_results(runner, await running)
    assert killed.text.startswith("status: cancelled") and killed.text.endswith("begun")
    assert never_run.text.startswith("Not run") and not (agents.workspace / "late").exists()


@pytest.mark.parametrize("detach", ["", "setsid", "env -i"])
async def test_a_background_child_holds_up_nothing_and_dies_with_the_runner(agents, detach):
    agents.declare(tools=EXEC, permissions={"execute": "allow"})
    async with agents.runner(sh(f"{detach} sleep 600 & echo $! > pid"), "done") as runner:
        assert (await runner.start("go")).text == "done" and is_alive(agents.workspace / "pid")
    assert not is_alive(agents.workspace / "pid")


async def test_long_output_keeps_its_head_and_tail_and_binary_is_described(run):
    long, binary, nul = await run(sh("seq 200000"), sh("head -c 99999 /dev/urandom"), sh(r"printf 'a\0b'"))
    assert "stdout:\n1\n2\n" in long.text and long.text.endswith("199999\n200000")
    assert "[1,264,895 bytes left out]" in long.text
    assert "99,999 bytes that are not text" in binary.text and len(binary.text) < 200
    assert nul.text.endswith("a\\0b")


async def test_output_is_read_as_a_file_would_be_even_where_it_is_cut(run, agents):
    line = "今天的会议改到下午三点，请大家准时参加。\n"
    for name in ("gbk", "utf-16", "utf-8"):
        (agents.workspace / name).write_bytes((line * 1001).encode(name))
    budget = {"input_budget_tokens": 500_000}
    short, *cut = await run(
        sh("head -n 1 gbk >&2"), sh("cat gbk"), sh("cat utf-16"), sh("cat utf-8"), compaction=budget
    )
    assert short.text.endswith(f"stderr:\n{line}[Not UTF-8. Read as gb18030.]")
    for result in cut:
        head, tail = re.split(r"\n\[[\d,]+ bytes left out\]\n", result.text.partition("stdout:\n")[2])
        assert (line * 1001).startswith(head) and (line * 1001).endswith(tail.rpartition("。")[0] + "。\n")


async def test_no_command_waits_for_an_editor_a_pager_or_a_password(run, monkeypatch):
    for name in ("EDITOR", "GIT_EDITOR", "PAGER", "GIT_ASKPASS"):
        monkeypatch.setenv(name, "sleep 600;")
    git = "git -c user.name=t -c user.email=t@example.com -c core.editor='sleep 600;' -c credential.helper="
    commit, pager, password, terminal = await run(
        sh(f"git init -q . && {git} commit --allow-empty"),
        sh("echo paged | $PAGER"),
        sh(f"echo url=https://localhost | {git} credential fill"),
        sh("read password < /dev/tty"),
    )
    assert "empty commit message" in commit.text and pager.text.endswith("paged")
    assert "prompts disabled" in password.text and terminal.text.startswith("status: exited")
    monkeypatch.setenv("EDITOR", "mine")
    (own,) = await run(sh("echo $EDITOR"), command={"pass_env": ["EDITOR"]})
    assert own.text.endswith("mine")


def test_a_gigabyte_of_output_costs_under_50_mb(agents):
    host = """
        import asyncio, resource, sys
        from iris import AgentRunner
        from iris.testing import ScriptedModel, call

        async def peak_after(command):
            model = ScriptedModel(call("exec_command", command=command), lambda r: r.messages[-1].text)
            async with AgentRunner.from_config_path(sys.argv[1], model_client=model) as runner:
                assert "exit_code: 0" in (await runner.start("go")).text
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

        small = asyncio.run(peak_after("true"))
        print(asyncio.run(peak_after("yes | head -c 1000000000; yes &")) - small)
    """
    agents.declare(tools=EXEC, permissions={"execute": "allow"})
    printed = subprocess.check_output(
        [sys.executable, "-c", textwrap.dedent(host), agents.path], env=environment()
    )
    assert int(printed) < 50_000


async def test_commands_inherit_no_credential_and_print_none(run, agents, monkeypatch):
    key = "sk-planted-0123456789"
    for name in ("IRIS_API_KEY", "COPY_OF_IT"):
        monkeypatch.setenv(name, key)
    monkeypatch.setenv("OPENAI_API_KEY", "short")
    monkeypatch.setenv("ORDINARY", "kept")
    (agents.workspace / "key").write_text(key)
    # Each cut falls in the middle of the key.
    at_the_cuts = "printf '%7985s'; cat key; seq 9999; cat key; printf '%15985s'"
    variables, whole, cut = await run(sh("env"), sh("cat key"), sh(at_the_cuts))
    assert "ORDINARY=kept" in variables.text
    assert not any(name in variables.text for name in ("IRIS_API_KEY", "COPY_OF_IT", "OPENAI_API_KEY"))
    assert whole.text.endswith("(iris-masked-secret)")
    assert "left out" in cut.text and "planted" not in cut.text and "456789" not in cut.text


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        ({"cwd": ".."}, "outside the workspace"),
        ({"cwd": "/"}, "outside the workspace"),
        ({"cwd": "missing"}, "not a folder"),
        ({"command": "touch ran \0"}, "NUL"),
        ({"command": "touch ran #" + "x" * 100_000}, "over 100,000 bytes"),
        ({"command": "echo '(iris-masked-secret)' > ran"}, "stands for a credential"),
        ({"timeout_seconds": -1}, "timeout_seconds"),
    ],
    ids=lambda value: str(value)[:30],
)
async def test_a_bad_call_is_an_error_result(run, agents, arguments, why):
    (result,) = await run(sh(**{"command": "touch ran"} | arguments))
    assert result.is_error and why in result.text and not (agents.workspace / "ran").exists()


async def test_execute_is_independent_of_writes_and_deny_beats_the_list(run, agents):
    permissions = {"writes": "allow", "execute": "deny", "allow_commands": ["touch"]}
    (result,) = await run(sh("touch ran"), permissions=permissions)
    assert "permissions.execute is deny" in result.text and not (agents.workspace / "ran").exists()


async def test_a_listed_command_runs_and_one_that_only_starts_like_it_asks(agents):
    agents.declare(tools=EXEC, permissions={"allow_commands": ["mkdir foo"]})
    runner = agents.runner(
        [sh("mkdir foo"), sh("mkdir foo/a && touch b"), call("run_python", code="mkdir foo")]
    )
    waiting = await runner.start("go")
    assert waiting.pending_interaction.preview == "mkdir foo/a && touch b"
    assert (await answer(runner, waiting, Reject())).pending_interaction.tool_name == "run_python"
    assert [path.name for path in agents.workspace.rglob("*")] == ["foo"]


@pytest.mark.parametrize("other", [sh("echo x >> log "), sh("echo x >> log", cwd="sub")], ids=["text", "cwd"])
async def test_always_covers_that_exact_command_after_a_restart(agents, other):
    (agents.workspace / "sub").mkdir()
    agents.declare(tools=EXEC)
    runner = agents.runner(sh("echo x >> log"), "done", sh("echo x >> log", cwd="./"), other)
    await answer(runner, await runner.start("go", session_id="s"), Approve(always=True))
    assert (await agents.runner().start("again", session_id="s")).pending_interaction
    assert (agents.workspace / "log").read_text() == "x\nx\n"


def test_a_listed_prefix_must_itself_be_a_simple_command(agents):
    agents.declare(permissions={"allow_commands": ["ls", "cd a && make"]})
    with pytest.raises(IrisConfigError, match=r"agent.yaml:\d+: permissions.allow_commands.1: must be"):
        agents.runner()


async def test_an_injected_environment_replaces_the_configured_one_and_stays_open(agents):
    class Elsewhere:
        info = CommandEnvInfo(shell="/bin/sh", python="py", workspace="/there", summary="It runs far away.")

        async def run(self, command, on_output):
            on_output("stdout", f"{command.script} in {command.cwd}".encode())
            return 0

    agents.declare(tools=EXEC, permissions={"execute": "allow"}, command={"mode": "docker"})
    model = ScriptedModel(sh("ls", cwd="/there/sub"), lambda request: request.messages[-1].text)
    async with AgentRunner.from_config_path(
        agents.path, command_env=Elsewhere(), model_client=model
    ) as runner:
        assert (await runner.start("go")).text.endswith("ls in sub")
        origins = {d.kind: d.origin for d in runner.describe_configuration().dependencies}
    assert origins["command_env"] == "injected" and "far away" in model.requests[0].tools[0].description
