"""Machines and users other than the tests' own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from iris import IrisConfigError
from iris.testing import call
from iris_bubblewrap.program import start_failure
from support.sandboxes import command_keys

ROOT = Path(__file__).parents[3]


def declare(agents):
    keys = {"tools": {"builtin": ["exec.command"]}, "permissions": {"execute": "allow"}}
    return agents.declare(command={"mode": "bubblewrap"}, **keys)


async def test_without_the_program_nothing_runs_even_if_the_workspace_offers_one(agents, monkeypatch):
    (agents.workspace / "bwrap").touch(0o755)
    monkeypatch.setenv("PATH", str(agents.workspace))
    declare(agents)
    with pytest.raises(IrisConfigError, match="apt install bubblewrap"):
        await agents.runner(call("exec_command", command="touch ran")).start("go")
    assert agents.server.requests == []


@pytest.mark.parametrize(
    "said",
    [
        "bwrap: setting up uid map: Permission denied",
        "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted",
    ],
)
def test_under_apparmor_the_error_gives_a_profile(tmp_path, said):
    (tmp_path / "kernel").mkdir()
    (tmp_path / "kernel/apparmor_restrict_unprivileged_userns").write_text("1\n")
    message = str(start_failure(Path("/usr/bin/bwrap"), said, tmp_path))
    assert said in message and "/usr/bin/bwrap flags=(unconfined)" in message and "apparmor_parser" in message


@pytest.mark.bubblewrap
def test_where_namespaces_are_forbidden_nothing_runs(agents):
    command_keys("bubblewrap")
    forbidding = ["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--disable-userns"]
    iris = [Path(sys.executable).with_name("iris"), "run", declare(agents), "go"]
    done = subprocess.run([*forbidding, *iris], capture_output=True, text=True, timeout=120)
    assert done.returncode == 2 and agents.server.requests == []
    assert "namespace" in done.stderr and "Or set command.mode: docker." in done.stderr


@pytest.mark.slow
@pytest.mark.exhaustive
@pytest.mark.bubblewrap
def test_all_this_holds_for_an_ordinary_user_too():
    command_keys("bubblewrap")
    if os.getuid() != 0:
        pytest.skip("the other tests have shown it")
    # That user's view has a way to the code, which may lie in root's own folder.
    needed = sorted(
        {ROOT, Path(sys.prefix), Path(sys.base_prefix), Path(sys.executable).resolve().parents[1]}
    )
    closed = {above for path in needed for above in path.parents if not above.stat().st_mode & 0o001}
    view = ["bwrap", "--dev-bind", "/", "/", "--perms", "1777", "--tmpfs", "/tmp", "--cap-add", "ALL"]
    for folder in sorted(closed):
        view += ["--tmpfs", folder]
    for path in needed:
        view += [
            *(word for above in reversed(path.parents) for word in ("--dir", above)),
            "--ro-bind",
            path,
            path,
        ]
    user = [
        "setpriv",
        "--reuid=4321",
        "--regid=4321",
        "--clear-groups",
        "--inh-caps=-all",
        "env",
        "HOME=/tmp",
    ]
    files = ["bubblewrap/test_calls.py", "bubblewrap/test_bounds.py", "test_sandbox_protection.py"]
    tests = [
        sys.executable,
        "-m",
        "pytest",
        "-n0",
        "--no-skips",
        "-mbubblewrap",
        "-pno:cacheprovider",
        *files,
    ]
    done = subprocess.run([*view, *user, *tests], cwd=ROOT / "tests/adapters", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
