"""What a command can reach."""

import os
import socket
import sys
import venv

import pytest

from iris_domain.errors import IrisConfigError

pytestmark = pytest.mark.bubblewrap


async def python(env, code):
    return await env.sh(env.info.python, stdin=code.encode())


@pytest.mark.parametrize(("keys", "code"), [({}, 1), ({"network": "host"}, 0)])
async def test_there_is_no_network_unless_asked(sandbox, keys, code):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        ended = await python(
            sandbox(**keys), f"import socket; socket.create_connection({listener.getsockname()})"
        )
    assert (ended.code, "ConnectionRefusedError" in ended.stderr) == (code, bool(code))


async def test_calls_share_a_loopback_of_their_own(sandbox):
    env = sandbox()
    await env.sh(f"{env.info.python} -m http.server -b 127.0.0.1 8000 &")
    fetch = "import urllib.request as r; print(r.urlopen('http://localhost:8000').status)"
    ended = await env.sh(f'until {env.info.python} -c "{fetch}"; do sleep 0.05; done')
    assert ended.stdout == "200\n"


async def test_has_no_privileges_and_sees_no_other_process(sandbox):
    env = sandbox()
    status = (await env.sh("grep -E '^(CapEff|CapBnd|NoNewPrivs)' /proc/self/status")).stdout
    assert status.split() == ["CapEff:", "0" * 16, "CapBnd:", "0" * 16, "NoNewPrivs:", "1"]
    assert len((await env.sh("echo /proc/[0-9]*")).stdout.split()) == 2
    assert (await env.sh("unshare --user true")).code == 1


async def test_only_the_workspace_and_scratch_folders_can_be_written(sandbox):
    places = f"/ /usr /usr/bin /etc /etc/passwd {sys.prefix}/lib /proc/sys/kernel/core_pattern . /tmp $HOME"
    ended = await sandbox().sh(f"find {places} -maxdepth 0 -writable")
    assert (ended.stdout.split(), ended.stderr) == ([".", "/tmp", "/home/iris"], "")


async def test_the_home_folder_and_the_machines_secrets_are_not_there(
    sandbox, workspace, tmp_path, monkeypatch
):
    (home := tmp_path / "home").mkdir()
    (home / "needle").write_text("private")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", f"{home}:{os.environ['PATH']}")
    for name in ("link", ".git"):
        (workspace / name).symlink_to(home)
    env = sandbox(guarded=["link", "../home"], hidden=["../home/missing"], shown=[workspace / "link"])
    ended = await env.sh(
        f"ls -d {home} link/needle .git/needle /etc/shadow /etc/ssh /etc/ssl/private /var /sys"
    )
    assert ended.stdout == "" and os.listdir(home) == ["needle"]  # noqa: PTH208


async def test_variables_are_only_the_configured_ones_and_the_path(sandbox, monkeypatch):
    monkeypatch.setenv("OF_THE_HOST", "private")
    variables = (await sandbox(environment={"GIVEN": "a $b 'c'"}).sh("env; cat /proc/1/environ")).stdout
    assert "GIVEN=a $b 'c'\n" in variables and f"PATH={os.environ['PATH']}\n" in variables
    assert "private" not in variables


async def test_a_virtual_environment_in_the_workspace_runs(sandbox, workspace):
    venv.create(workspace / ".venv", symlinks=True)
    (tool := workspace / ".venv/bin/tool").write_text(
        f"#!{workspace}/.venv/bin/python\nimport sys; print(sys.prefix)"
    )
    tool.chmod(0o755)
    assert (await sandbox().sh(".venv/bin/tool")).stdout == f"{workspace}/.venv\n"


async def test_a_folder_that_is_shown_is_read_only_and_uncovers_nothing(
    sandbox, workspace, tmp_path, monkeypatch
):
    private = ["keys.env", "state/a.db", "home/.netrc", "workspace/.env"]
    public = ["tool", "home/tools/tool", "workspace/vendor/tool"]
    for name in (*private, *public):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("private" if name in private else "public")
    (link := tmp_path / "alias").symlink_to(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    env = sandbox(shown=[link, "~/tools", workspace / "vendor"], hidden=["../keys.env", "../state/a.db-wal"])
    ended = await env.sh(
        f"cd {link}; cat {' '.join(private + public)}; touch {' '.join(public)} workspace/new"
    )
    assert (ended.stdout, ended.stderr.count("Read-only")) == ("public" * 3, 3)
    (tmp_path / "draft").write_text("private")
    (tmp_path / "draft").replace(tmp_path / "keys.env")
    assert (await env.sh("cat ../keys.env; ls new")).stdout == "new\n"


async def test_a_folder_to_show_must_exist(sandbox, tmp_path):
    with pytest.raises(IrisConfigError, match=r"read_only names .*missing, which doesn't exist"):
        await sandbox(shown=[tmp_path / "missing"]).aprepare()


async def test_iriss_logins_stay_hidden_in_a_home_that_is_shown(sandbox, tmp_path, monkeypatch):
    (logins := tmp_path / "home/.iris/mcp-logins").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home := logins.parents[1]))
    assert (await sandbox(shown=["~"]).sh(f"cd {home}; find .")).stdout == ".\n./.iris\n"
